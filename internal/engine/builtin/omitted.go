package builtin

import (
	"context"
	"fmt"
	"slices"
	"sync"

	"samovar/internal/engine"
)

// omittedReporter tells the model, once for each path, of the files that it wrote and that are not part of its change.
type omittedReporter struct {
	// listOmitted is nil in a session that makes no change.
	listOmitted func(context.Context) ([]string, error)
	reported    sync.Map
}

// withOmittedNotice wraps a tool that can write files, and whose result is a string.
func withOmittedNotice[A any](
	r *omittedReporter, runTool func(context.Context, A) (any, error),
) func(context.Context, A) (any, error) {
	return func(ctx context.Context, args A) (any, error) {
		result, err := runTool(ctx, args)
		if err != nil || r.listOmitted == nil {
			return result, err
		}
		paths, _ := r.listOmitted(ctx) // the checkpoint that follows meets the same error
		paths = slices.DeleteFunc(paths, func(path string) bool {
			_, isReported := r.reported.LoadOrStore(path, true)
			return isReported
		})
		if len(paths) == 0 {
			return result, nil
		}
		notice := fmt.Sprintf("[Not part of your change, being ignored by git or inside a submodule: %q. "+
			"If an ignored file belongs in it, run git add -f on it.]", paths)
		return engine.JoinParagraphs(fmt.Sprint(result), notice), nil
	}
}
