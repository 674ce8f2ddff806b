.PHONY: chaos throughput

ISSUES ?= 200
SEED ?= 1

# DATABASE=postgres runs three processes on PostgreSQL in place of one on SQLite.
chaos: tools
	$(if $(filter postgres,$(DATABASE)),@scripts/interop/postgres.sh)
	CGO_ENABLED=0 go test -count=1 -v -timeout 3h -tags interop ./e2e \
		-run '^Test$(if $(filter postgres,$(DATABASE)),InteropChaos_ConvergesOnPostgreSQL,Chaos(Requests_.*)?)$$' -chaos.issues $(ISSUES) -chaos.seed $(SEED)

throughput: tools
	@scripts/interop/postgres.sh
	CGO_ENABLED=0 go test -count=1 -timeout 1h -tags interop ./e2e -run '^$$' -bench '^BenchmarkThroughput$$' -benchtime 1x
