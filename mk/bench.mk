.PHONY: bench

# CASES selects cases or groups, as in CASES="tiny wide". RUNS is the number of runs for each median.
# TRACE=1 prints the requests of each timed run. docs/performance.md lists the cases.
CASES ?= goals
RUNS ?= 5

bench: build
	@scripts/tools.sh gitea bwrap
	@scripts/interop/clis.sh
	@CGO_ENABLED=0 go build -o .cache/build/bench ./tools/bench
	@.cache/build/bench -samovar dist/samovar -clis .cache/clis/bin -runs $(RUNS) $(if $(filter-out 0,$(TRACE)),-trace) $(CASES)
