package text

import (
	"io/fs"
	"slices"
	"strings"
	"sync"
	"text/template"
)

// Templates is a set of embedded text templates, which are parsed on first use. It is safe for concurrent use.
type Templates struct {
	parse func() *template.Template
}

// NewTemplates returns the templates that the files matching pattern define. funcs may be nil.
func NewTemplates(files fs.FS, pattern string, funcs template.FuncMap) Templates {
	return Templates{sync.OnceValue(func() *template.Template {
		return template.Must(template.New("").Option("missingkey=error").Funcs(funcs).ParseFS(files, pattern))
	})}
}

// WithFuncs returns a copy in which funcs replace the functions of the same names.
func (t Templates) WithFuncs(funcs template.FuncMap) Templates {
	return Templates{sync.OnceValue(func() *template.Template {
		return template.Must(t.parse().Clone()).Option("missingkey=error").Funcs(funcs)
	})}
}

// Render executes the template called name. It panics on an error, which is a bug in the template or in data's type.
func (t Templates) Render(name string, data any) string {
	var output strings.Builder
	if err := t.parse().ExecuteTemplate(&output, name, data); err != nil {
		panic(err)
	}
	return output.String()
}

// ListNames returns the sorted names of the {{define}} blocks.
func (t Templates) ListNames() []string {
	var names []string
	for _, definedTemplate := range t.parse().Templates() {
		if definedTemplate.Tree != nil && definedTemplate.Name() != definedTemplate.ParseName {
			names = append(names, definedTemplate.Name())
		}
	}
	slices.Sort(names)
	return names
}
