package expression

import (
	"reflect"
	"slices"
)

func listFor(name string, value any) []any {
	list, ok := elements(value)
	if !ok {
		panic(name + " needs a list, not " + describe(value))
	}
	return list
}

// flattened appends values, with the elements of lists in place of the lists, as min and mean take them.
func flattened(flat, values []any, depth int) []any {
	if depth > maxDepth {
		panic(errTooDeep)
	}
	for _, value := range values {
		if list, ok := elements(value); ok {
			flat = flattened(flat, list, depth+1)
		} else {
			flat = append(flat, value)
		}
	}
	return flat
}

func sum(args ...any) any {
	list := listFor("sum", args[0])
	var quick small
	for len(list) > 0 {
		n, isSmall := toSmall(list[0])
		next, fits := quick.plus(n)
		if !isSmall || !fits {
			break
		}
		quick, list = next, list[1:]
	}
	total := quick.value()
	for _, element := range list {
		total = add(element, total)
	}
	return total
}

func mean(args ...any) any {
	list := flattened(nil, args, 0)
	for i, element := range list {
		if v := reflect.ValueOf(element); v.CanInt() { // Expr takes a duration for its nanoseconds
			list[i] = v.Int()
		}
	}
	return divide(sum(list), max(len(list), 1))
}

func median(args ...any) any {
	list := sortList(flattened(nil, args, 0)).([]any)
	if len(list) == 0 {
		return 0
	}
	return mean(list[(len(list)-1)/2 : len(list)/2+1])
}

// extreme returns min or max, which also take strings and times.
func extreme(beats func(a, b any) bool) function {
	return func(args ...any) any {
		var best any
		for i, element := range flattened(nil, args, 0) {
			if i == 0 || beats(element, best) {
				best = element
			}
		}
		return best
	}
}

// sortList takes anything but a list for an empty one, as Expr does.
func sortList(args ...any) any {
	list, _ := elements(args[0])
	return sorted(append([]any{}, list...), args[1:], func(element any) any { return element })
}

// sortPairs finishes sortBy. It is given each element behind what it is sorted by.
func sortPairs(args ...any) any {
	list := sorted(args[0].([]any), args[1:], func(pair any) any { return pair.([]any)[0] })
	for i, pair := range list {
		list[i] = pair.([]any)[1]
	}
	return list
}

// sorted keeps equal elements in their order.
func sorted(list, order []any, by func(any) any) []any {
	direction := 1
	if len(order) > 0 && order[0] == "desc" {
		direction = -1
	} else if len(order) > 0 && order[0] != "asc" {
		panic(`the order must be "asc" or "desc"`)
	}
	slices.SortStableFunc(list, func(a, b any) int {
		switch {
		case less(by(a), by(b)):
			return -direction
		case less(by(b), by(a)):
			return direction
		}
		return 0
	})
	return list
}

func uniq(args ...any) any {
	kept, seen := []any{}, map[string]bool{}
	for _, element := range listFor("uniq", args[0]) {
		identity, err := write(nil, element, SizeLimit(1<<24), true)
		if err != nil {
			panic(err)
		}
		if !seen[string(identity)] {
			kept, seen[string(identity)] = append(kept, element), true
		}
	}
	return kept
}
