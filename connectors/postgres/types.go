package postgres

import (
	"context"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype"
)

// valueType is what a conversion needs to know of a column's type.
type valueType struct {
	// oid is the type beneath any domain; of an array, its elements' type.
	oid uint32
	// modifier is PostgreSQL's typmod: a length or a precision, or -1.
	modifier int32
	isArray  bool
	mayRound bool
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
		err := conn.QueryRow(ctx, `SELECT typbasetype, typtypmod, CASE typinput WHEN 'array_in'::regproc THEN typelem ELSE 0 END
			FROM pg_type WHERE oid = $1`, oid).Scan(&base, &modifier, &element)
		if err != nil {
			return 0, err
		}
		if base == 0 && parameterOID == 0 {
			parameterOID = oid
		}
		switch {
		case base != 0:
			oid, v.modifier = base, max(v.modifier, modifier)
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
