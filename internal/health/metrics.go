package health

import (
	"context"
	"net/http"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"samovar/internal/store"
)

// MetricsHandler serves the Prometheus metrics. No label names a repository, a person or a model.
func (m *Monitor) MetricsHandler() http.Handler {
	runtime := prometheus.NewRegistry()
	runtime.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		registry := scrapeRegistry{prometheus.NewRegistry()}
		m.collectProcessMetrics(registry)
		// Serve the process metrics even if the database is down; samovar_ready reports that failure.
		if err := m.collectSessionMetrics(r.Context(), registry); err != nil {
			m.Log.Debug("session metrics unavailable", "error", err)
		}
		promhttp.HandlerFor(prometheus.Gatherers{registry, runtime}, promhttp.HandlerOpts{}).ServeHTTP(w, r)
	})
}

// scrapeRegistry holds the values of one request.
type scrapeRegistry struct{ *prometheus.Registry }

func (s scrapeRegistry) registerGauge(name, help string, labels ...string) *prometheus.GaugeVec {
	gauge := prometheus.NewGaugeVec(prometheus.GaugeOpts{Namespace: "samovar", Name: name, Help: help}, labels)
	s.MustRegister(gauge)
	return gauge
}

func (s scrapeRegistry) registerCounter(name, help string, labels ...string) *prometheus.CounterVec {
	counter := prometheus.NewCounterVec(prometheus.CounterOpts{Namespace: "samovar", Name: name, Help: help}, labels)
	s.MustRegister(counter)
	return counter
}

func (m *Monitor) collectProcessMetrics(registry scrapeRegistry) {
	report, stats := m.Report(), m.getPollStats()
	gaugeValue := map[bool]float64{true: 1}
	registry.registerGauge("ready", "1 if /readyz passes.").With(nil).Set(gaugeValue[report.Ready])
	registry.registerGauge("leader", "1 if this process is the one that polls.").With(nil).
		Set(gaugeValue[report.Leader])
	polls := registry.registerCounter("polls_total", "This process's polls of the forge.", "result")
	polls.WithLabelValues("ok").Add(float64(stats.Polls - stats.Failures))
	polls.WithLabelValues("failed").Add(float64(stats.Failures))
	if report.LastPollAge != nil {
		registry.registerGauge("last_poll_age_seconds", "Time since the last successful poll.").With(nil).
			Set(*report.LastPollAge)
	}
	depth := registry.registerGauge("queue_depth", "Threads that wait for a worker.", "lane")
	workingGauge := registry.registerGauge("queue_working", "Threads that are being processed.", "lane")
	age := registry.registerGauge("queue_age_seconds", "The longest wait for a worker.", "lane")
	for name, state := range report.Queue {
		depth.WithLabelValues(name).Set(float64(state.Waiting))
		workingGauge.WithLabelValues(name).Set(float64(state.Working))
		if name == string(store.QueueEvaluations) {
			continue // The database does not store when a thread was marked dirty.
		}
		if oldestGauge := age.WithLabelValues(name); !state.Oldest.IsZero() {
			oldestGauge.Set(time.Since(state.Oldest).Seconds())
		}
	}
}

func (m *Monitor) collectSessionMetrics(ctx context.Context, registry scrapeRegistry) error {
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	totals, err := m.Store.ListSessionTotals(ctx)
	if err != nil {
		return err
	}
	sessions := registry.registerCounter("sessions_total", "Sessions that have ended.", "outcome")
	for _, outcome := range []store.Outcome{store.Done, store.GateFailed, store.Failed, store.Cancelled} {
		sessions.WithLabelValues(string(outcome))
	}
	gates := registry.registerCounter("gate_failures_total", "Sessions whose change failed a gate.", "gate")
	tokens := registry.registerCounter("tokens_total", "Tokens sent to and received from models.", "type")
	cost := registry.registerCounter("cost_usd_total", "The known cost of sessions.").With(nil)
	unpricedCounter := registry.registerCounter("unpriced_sessions_total",
		"Sessions whose cost is unknown, and missing from samovar_cost_usd_total.").With(nil)
	// The zero SessionTotals initializes every series.
	for _, t := range append(totals, store.SessionTotals{}) {
		if t.Outcome != "" {
			sessions.WithLabelValues(string(t.Outcome)).Add(float64(t.Sessions))
		}
		if t.FailedGate != "" {
			gates.WithLabelValues(t.FailedGate).Add(float64(t.Sessions))
		}
		for kind, n := range map[string]int64{
			"input": t.Usage.Input, "output": t.Usage.Output, "cache_read": t.Usage.CacheRead,
			"cache_write": t.Usage.CacheWrite,
		} {
			tokens.WithLabelValues(kind).Add(float64(max(n, 0)))
		}
		cost.Add(max(t.Usage.USD, 0))
		unpricedCounter.Add(float64(t.Unpriced))
	}
	costToday, err := m.Store.GetSpentToday(ctx)
	if err != nil {
		return err
	}
	registry.registerGauge("cost_today_usd", "Today's known cost.").With(nil).Set(costToday)
	registry.registerGauge("daily_budget_usd", "limits.daily_usd.").With(nil).Set(m.Config.Limits.DailyUSD)
	return nil
}
