package postgres

import (
	"context"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype"

	"github.com/holdfast-sink/holdfast/connectors/postgres/internal/native"
)

// valueType is what a conversion needs to know of a column's type.
type valueType struct {
	// oid is the type beneath any domain; of an array, its elements' type.
	oid  uint32
	name string
	// modifier is PostgreSQL's typmod: a length or a precision, or -1.
	modifier int32
	isArray  bool
	isDomain bool
	mayRound bool
	// These are the settings timestamp_zone, shift_to_zone and json_strings.
	zone          *time.Location
	shifted       []string
	parsesStrings bool
	// The server's lc_monetary decides how it reads money.
	moneyScale   int
	decimalComma bool
}

const (
	moneyOID = 790
	// varlenaHeader is added to the modifiers of character and numeric types.
	varlenaHeader = 4
)

// resolve looks through domains and arrays, and returns the type that a
// parameter for the column has.
func (v *valueType) resolve(ctx context.Context, conn *pgx.Conn, oid uint32) (parameterOID uint32, err error) {
	for {
		var base, element uint32
		var modifier int32
		err := conn.QueryRow(ctx, `SELECT typname, typbasetype, typtypmod, CASE typinput WHEN 'array_in'::regproc THEN typelem ELSE 0 END
			FROM pg_type WHERE oid = $1`, oid).Scan(&v.name, &base, &modifier, &element)
		if err != nil {
			return 0, err
		}
		if base == 0 && parameterOID == 0 {
			parameterOID = oid
		}
		switch {
		case base != 0:
			oid, v.modifier, v.isDomain = base, max(v.modifier, modifier), true
		case element != 0:
			oid, v.isArray = element, true
		default:
			if v.oid = oid; oid == moneyOID {
				err = conn.QueryRow(ctx, `SELECT scale(1::money::numeric), 1.5::money::text LIKE '%1,5%'`).Scan(&v.moneyScale, &v.decimalComma)
			}
			return parameterOID, err
		}
	}
}

func (v *valueType) isJSON() bool { return v.oid == pgtype.JSONOID || v.oid == pgtype.JSONBOID }

func (v *valueType) isInteger() bool {
	return v.oid == pgtype.Int2OID || v.oid == pgtype.Int4OID || v.oid == pgtype.Int8OID
}

// native describes the type for the conversion of Debezium's values.
func (v *valueType) native() native.Type {
	t := native.Type{Name: v.name, Array: v.isArray, Size: int(v.modifier), Zone: v.zone}
	if v.oid == pgtype.NumericOID || v.oid == moneyOID {
		var limited bool
		if t.Size, t.Scale, limited = v.numericLimits(); !limited {
			t.Size, t.Scale = -1, 0
		}
	}
	return t
}

// numericLimits returns the precision and scale of a numeric(p, s).
func (v *valueType) numericLimits() (precision, scale int, limited bool) {
	if v.oid == moneyOID {
		return 19, v.moneyScale, true
	}
	packed := int(v.modifier - varlenaHeader)
	// The scale is 11 bits, signed.
	return packed >> 16, (packed&0x7ff ^ 0x400) - 0x400, packed >= 0
}

// secondDigits returns how many digits of a second's fraction the type keeps.
func (v *valueType) secondDigits() int { return min(int(v.modifier&0xffff), 6) }
