package web

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"net/http"
	"slices"
	"time"

	"samovar/internal/session"
	"samovar/internal/store"
)

const (
	chartDays      = 30
	maxMergedPulls = 10
)

type spendView struct {
	Chart     chart
	Total     store.DaySpend
	AllModels pullStats
	Models    []pullStats
	Merged    []mergedPull
}

type mergedPull struct {
	store.PullCost
	URL string
}

// pullStats aggregates the outcomes and usage of one model's pull requests.
type pullStats struct {
	Model                string
	Merged, Closed, Open int
	// Usage covers all pull requests; mergedUsage covers only the merged ones.
	Usage, mergedUsage session.Usage
}

func (r *pullStats) addPull(pull store.PullCost) {
	r.Usage = r.Usage.Add(pull.Usage)
	switch {
	case pull.Merged:
		r.Merged, r.mergedUsage = r.Merged+1, r.mergedUsage.Add(pull.Usage)
	case pull.Ended:
		r.Closed++
	default:
		r.Open++
	}
}

// AverageMergedUsage returns mergedUsage with USD averaged over the merged pull requests.
func (r pullStats) AverageMergedUsage() session.Usage {
	average := r.mergedUsage
	average.USD /= float64(max(r.Merged, 1))
	return average
}

func (s *Server) serveSpend(w http.ResponseWriter, r *http.Request) error {
	firstDay := time.Now().AddDate(0, 0, 1-chartDays)
	days, err := s.Store.ListSpendSince(r.Context(), firstDay)
	if err != nil {
		return err
	}
	pulls, err := s.Store.ListPullCosts(r.Context())
	if err != nil {
		return err
	}
	view := spendView{Chart: newChart(firstDay, days, s.Config.Limits.DailyUSD)}
	for _, day := range days {
		view.Total = store.DaySpend{
			Tokens: view.Total.Tokens + day.Tokens, USD: view.Total.USD + day.USD,
			Sessions: view.Total.Sessions + day.Sessions, Unpriced: view.Total.Unpriced + day.Unpriced,
		}
	}
	byModel := map[string]pullStats{}
	for _, pull := range pulls {
		model := byModel[pull.Model]
		model.Model = pull.Model
		model.addPull(pull)
		byModel[pull.Model] = model
		view.AllModels.addPull(pull)
		if pull.Merged && len(view.Merged) < maxMergedPulls {
			view.Merged = append(view.Merged, mergedPull{pull, s.Loader.ThreadURL(pull.Ref)})
		}
	}
	view.Models = slices.SortedFunc(maps.Values(byModel), func(a, b pullStats) int {
		return cmp.Or(cmp.Compare(b.Merged, a.Merged), cmp.Compare(a.Model, b.Model))
	})
	return s.renderPage(w, r, page{
		Name: "spend", Tab: "spend", Title: "Spend", Body: view, RefreshInterval: slowRefreshInterval,
	})
}

// percent is a relative SVG coordinate, so the chart scales to any width without scaling its text.
type percent float64

func (p percent) String() string { return fmt.Sprintf("%.2f%%", float64(p)) }

type chart struct {
	// ShowsTokens is true if the bars show token counts, because no day has a known cost.
	ShowsTokens bool
	Bars        []bar
	Gridlines   []gridline
	// Budget has an empty Label if no budget line is drawn.
	Budget gridline
}

type bar struct {
	store.DaySpend
	Date                         time.Time
	X, CenterX, Y, Width, Height percent
	Labelled, OverBudget         bool
}

type gridline struct {
	Y     percent
	Label string
}

func newChart(firstDay time.Time, days []store.DaySpend, budget float64) chart {
	c := chart{ShowsTokens: !slices.ContainsFunc(days, func(d store.DaySpend) bool { return d.USD > 0 }) &&
		slices.ContainsFunc(days, func(d store.DaySpend) bool { return d.Tokens > 0 })}
	value := func(d store.DaySpend) float64 { return d.USD }
	label := func(v float64) string { return fmt.Sprintf("$%.6g", v) }
	if c.ShowsTokens {
		budget = 0
		value, label = func(d store.DaySpend) float64 { return float64(d.Tokens) }, func(v float64) string {
			return formatCount(int64(v))
		}
	}
	maxValue, byDay := budget, map[string]store.DaySpend{}
	for _, d := range days {
		maxValue, byDay[d.Day] = max(maxValue, value(d)), d
	}
	maxValue = cmp.Or(maxValue, 1)
	interval := roundUpToTickInterval(maxValue / 5)
	intervalCount := math.Ceil(maxValue / interval)
	height := func(v float64) percent { return percent(100 * v / (intervalCount * interval)) }
	for i := 0.0; i <= intervalCount; i++ {
		c.Gridlines = append(c.Gridlines, gridline{100 - height(i*interval), label(i * interval)})
	}
	if budget > 0 {
		c.Budget = gridline{100 - height(budget), label(budget)}
	}
	const dayWidth = percent(100.0 / chartDays)
	for i := range chartDays {
		b := bar{
			Date: firstDay.AddDate(0, 0, i), CenterX: dayWidth * (percent(i) + 0.5), Width: dayWidth * 0.7,
			Labelled: (chartDays-1-i)%7 == 0,
		}
		b.DaySpend = byDay[store.FormatDay(b.Date)]
		b.Height = height(value(b.DaySpend))
		if b.Tokens > 0 {
			b.Height = max(b.Height, 1.5)
		}
		b.X, b.Y, b.OverBudget = b.CenterX-b.Width/2, 100-b.Height, budget > 0 && b.USD >= budget
		c.Bars = append(c.Bars, b)
	}
	return c
}

// roundUpToTickInterval returns the next number that is 1, 2 or 5 times a power of ten.
func roundUpToTickInterval(v float64) float64 {
	power := math.Pow(10, math.Floor(math.Log10(v)))
	for _, factor := range []float64{1, 2, 5} {
		if v <= factor*power {
			return factor * power
		}
	}
	return 10 * power
}
