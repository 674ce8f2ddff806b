.PHONY: slow-reply

# The real Claude Code and opencode through a ten-minute reply. CI runs the same test with a short one.
slow-reply: tools
	@scripts/interop/clis.sh
	go test -count=1 -timeout 20m -parallel 4 -tags interop ./internal/engine/engines \
		-run '^TestInteropCLIs_WaitForSlowReply$$' -v -reply-delay 10m
