package compat

import (
	"fmt"
	"go/types"
	"reflect"
	"slices"
	"strings"
)

// api turns packages into facts, such that an incompatible change loses one and a compatible change doesn't.
type api struct {
	facts []string
	// names has the name that a type goes by in the facts. That is its released name,
	// even if it has since moved and left only an alias there.
	names map[*types.TypeName]string
	// checking adds facts that follow from others. They would only lengthen a baseline.
	checking bool
}

// describeAPI lists the facts. released is the baseline that they will be compared with, or nil to make one.
func describeAPI(packages []*types.Package, released []string) []string {
	a := &api{names: map[*types.TypeName]string{}, checking: released != nil}
	var objects []types.Object
	for _, p := range packages {
		for _, name := range p.Scope().Names() {
			if object := p.Scope().Lookup(name); object.Exported() {
				objects = append(objects, object)
			}
		}
	}
	for _, object := range objects {
		_, isType := object.(*types.TypeName)
		named, isNamed := types.Unalias(object.Type()).(*types.Named)
		defines := object.Type() == types.Type(named)
		if a.checking {
			defines = slices.Contains(released, qualified(object)+": defined type")
		}
		if isType && isNamed && defines {
			a.names[named.Obj()] = qualified(object)
		}
	}
	for _, object := range objects {
		a.object(object)
	}
	return a.facts
}

func qualified(object types.Object) string {
	if object.Pkg() == nil {
		return object.Name()
	}
	return strings.TrimPrefix(object.Pkg().Path(), module) + "." + object.Name()
}

func (a *api) add(subject, fact string) { a.facts = append(a.facts, subject+": "+fact) }

func (a *api) object(object types.Object) {
	name := qualified(object)
	switch o := object.(type) {
	case *types.Const:
		a.add(name, "const "+a.spell(o.Type())+" = "+o.Val().ExactString())
	case *types.Var:
		a.add(name, "var "+a.spell(o.Type()))
	case *types.Func:
		a.add(name, a.spell(o.Type()))
	case *types.TypeName:
		named, isNamed := types.Unalias(o.Type()).(*types.Named)
		if isNamed && a.names[named.Obj()] == name {
			a.definedType(name, named)
		} else {
			a.add(name, "alias of "+a.spell(o.Type()))
		}
	}
}

func (a *api) definedType(name string, t *types.Named) {
	a.add(name, "defined type"+a.typeParameters(t.TypeParams()))
	if t.TypeParams().Len() > 0 {
		a.add(name, "defined type")
	}
	switch under := t.Underlying().(type) {
	case *types.Struct:
		a.add(name, "struct")
		a.fields(name, t, under, "field")
	case *types.Interface:
		// Callers may implement it, and so need all its methods to stay as they are, unless one is unexported.
		sealed := slices.ContainsFunc(slices.Collect(under.Methods()), func(m *types.Func) bool { return !m.Exported() })
		if !sealed {
			a.add(name, a.spell(under))
			return
		}
		a.add(name, "sealed interface")
	default:
		a.add(name, a.spell(under))
	}
	if _, basic := t.Underlying().(*types.Basic); !basic && types.Comparable(t) {
		a.add(name, "comparable")
	}
	a.methods(name, t)
}

func (a *api) fields(name string, owner types.Type, s *types.Struct, kind string) {
	for i := range s.NumFields() {
		field := s.Field(i)
		if visible, _, _ := types.LookupFieldOrMethod(owner, true, field.Pkg(), field.Name()); visible != field {
			continue // a nearer field hides it, or an embedded type has come round again
		}
		if field.Exported() {
			subject := name + "." + field.Name()
			a.add(subject, kind+" "+a.spell(field.Type()))
			if a.checking {
				a.add(subject, "promoted field "+a.spell(field.Type()))
			}
			if key, _, _ := strings.Cut(reflect.StructTag(s.Tag(i)).Get("json"), ","); key != "" && key != "-" {
				a.add(subject, "json "+key)
			}
		}
		inner := field.Type()
		if pointer, ok := inner.(*types.Pointer); ok {
			inner = pointer.Elem()
		}
		if embedded, ok := inner.Underlying().(*types.Struct); ok && field.Embedded() {
			a.fields(name, owner, embedded, "promoted field")
		}
	}
}

func (a *api) methods(name string, t *types.Named) {
	onValue := types.NewMethodSet(t)
	for m := range onValue.Methods() {
		if m.Obj().Exported() {
			a.add(name+"."+m.Obj().Name(), "method "+a.spell(m.Type()))
		}
	}
	for m := range types.NewMethodSet(types.NewPointer(t)).Methods() {
		if m.Obj().Exported() && (a.checking || onValue.Lookup(nil, m.Obj().Name()) == nil) {
			a.add(name+"."+m.Obj().Name(), "pointer method "+a.spell(m.Type()))
		}
	}
}

// spell is types.TypeString without what a caller can't depend on: aliases, and the names of parameters.
func (a *api) spell(t types.Type) string {
	switch t := types.Unalias(t).(type) {
	case *types.Named:
		return a.nameOf(t) + a.bracketed(slices.Collect(t.TypeArgs().Types()))
	case *types.Basic:
		return types.Typ[t.Kind()].Name() // byte is uint8
	case *types.TypeParam:
		return fmt.Sprint("$", t.Index())
	case *types.Pointer:
		return "*" + a.spell(t.Elem())
	case *types.Slice:
		return "[]" + a.spell(t.Elem())
	case *types.Array:
		return fmt.Sprintf("[%d]%s", t.Len(), a.spell(t.Elem()))
	case *types.Map:
		return "map[" + a.spell(t.Key()) + "]" + a.spell(t.Elem())
	case *types.Chan:
		directions := map[types.ChanDir]string{types.SendRecv: "chan ", types.SendOnly: "chan<- ", types.RecvOnly: "<-chan "}
		return directions[t.Dir()] + a.spell(t.Elem())
	case *types.Signature:
		return a.signature(t)
	case *types.Struct:
		var fields []string
		for field := range t.Fields() {
			fields = append(fields, field.Name()+" "+a.spell(field.Type()))
		}
		return "struct{" + strings.Join(fields, "; ") + "}"
	case *types.Interface:
		if !t.IsMethodSet() {
			return t.String() // a constraint
		}
		var methods []string
		for m := range t.Methods() {
			methods = append(methods, m.Name()+strings.TrimPrefix(a.spell(m.Type()), "func"))
		}
		return "interface{" + strings.Join(methods, "; ") + "}"
	default:
		return t.String()
	}
}

// nameOf also describes a type of ours that has no public name, since callers reach it all the same.
func (a *api) nameOf(t *types.Named) string {
	object := t.Obj()
	if a.names[object] == "" {
		a.names[object] = qualified(object)
		if object.Pkg() != nil && strings.HasPrefix(object.Pkg().Path(), module) {
			a.definedType(a.names[object], t.Origin())
		}
	}
	return a.names[object]
}

func (a *api) signature(s *types.Signature) string {
	spellAll := func(tuple *types.Tuple) (words []string) {
		for v := range tuple.Variables() {
			words = append(words, a.spell(v.Type()))
		}
		return words
	}
	parameters := spellAll(s.Params())
	if last := len(parameters) - 1; s.Variadic() {
		parameters[last] = "..." + strings.TrimPrefix(parameters[last], "[]")
	}
	text := "func" + a.typeParameters(s.TypeParams()) + "(" + strings.Join(parameters, ", ") + ")"
	if s.Results().Len() > 0 {
		text += " (" + strings.Join(spellAll(s.Results()), ", ") + ")"
	}
	return text
}

func (a *api) typeParameters(parameters *types.TypeParamList) string {
	var constraints []types.Type
	for p := range parameters.TypeParams() {
		constraints = append(constraints, p.Constraint())
	}
	return a.bracketed(constraints)
}

func (a *api) bracketed(items []types.Type) string {
	if len(items) == 0 {
		return ""
	}
	words := make([]string, len(items))
	for i, item := range items {
		words[i] = a.spell(item)
	}
	return "[" + strings.Join(words, ", ") + "]"
}
