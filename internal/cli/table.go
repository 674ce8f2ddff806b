package cli

import (
	"fmt"
	"os"
	"strings"
	"text/tabwriter"

	"samovar/internal/text"
)

const maxTitleRunes = 48

// table prints aligned columns, with control characters removed from each cell.
type table struct{ out *tabwriter.Writer }

func newTable(headings ...any) table {
	t := table{tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)}
	t.addRow(headings...)
	return t
}

func (t table) addRow(cells ...any) {
	texts := make([]string, len(cells))
	for i, cell := range cells {
		texts[i] = strings.Join(strings.Fields(text.StripControls(fmt.Sprint(cell))), " ")
	}
	_, _ = fmt.Fprintln(t.out, strings.Join(texts, "\t"))
}

func (t table) flush() { _ = t.out.Flush() }

func truncateTitle(title string) string {
	if runes := []rune(title); len(runes) > maxTitleRunes {
		return string(runes[:maxTitleRunes-1]) + "…"
	}
	return title
}
