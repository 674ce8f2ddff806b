package main

import (
	"cmp"
	"fmt"
	"slices"
	"time"
)

func printRow(measureName, samovar, reference, goal string) {
	fmt.Printf("| %s | %s | %s | %s |\n", measureName, samovar, reference, goal)
}

func formatVerdict(isMet bool, goal string, args ...any) string {
	if isMet {
		return fmt.Sprintf(goal, args...) + ": met"
	}
	return fmt.Sprintf(goal, args...) + ": **missed**"
}

func computeMedian[T cmp.Ordered](values []T) T {
	return slices.Sorted(slices.Values(values))[len(values)/2]
}

func formatDuration(d time.Duration) string {
	if d < time.Second {
		return fmt.Sprint(d.Round(time.Millisecond).Milliseconds(), " ms")
	}
	return fmt.Sprintf("%.2f s", d.Seconds())
}

// durations are the runs of one measure.
type durations []time.Duration

func (t durations) String() string { return formatDuration(computeMedian(t)) }

func (t durations) divideBy(otherDurations durations) float64 {
	return computeMedian(t).Seconds() / computeMedian(otherDurations).Seconds()
}

func timeCall(f func()) time.Duration {
	startedAt := time.Now()
	f()
	return time.Since(startedAt)
}

// timeRuns reports the median time of f, and how many requests its last run made to the forge.
func (b *bench) timeRuns(measureName string, f func()) {
	var duration durations
	var startedAt time.Time
	b.waitUntilIdle()
	for range b.runs {
		startedAt = time.Now()
		duration = append(duration, timeCall(f))
	}
	b.printTrace(measureName, startedAt)
	figure := duration.String()
	if n := len(b.recorder.listSince(startedAt, isForgeRequest)); n > 0 {
		figure += fmt.Sprintf(" (requests: %d)", n)
	}
	printRow(measureName, figure, "", "")
}
