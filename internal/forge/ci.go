package forge

import (
	"context"
	"errors"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// ListStatuses lists the latest status of each CI context on a commit.
func (c *Reader) ListStatuses(ctx context.Context, repo, sha string) ([]Status, error) {
	// The combined state in the same response covers one page only.
	type combinedStatus struct{ Statuses []Status }
	allStatuses, err := c.listPages(ctx, buildRepoPath(repo, "commits", sha, "status"), nil, 0,
		func(page combinedStatus) []Status { return page.Statuses })
	return allStatuses.Items, err
}

// GetJobLog returns the whole log of the Gitea Actions job behind a status. It returns "" for other CI systems and if
// the forge denies the log. An error means that a retry may succeed.
func (c *Reader) GetJobLog(ctx context.Context, repo string, status Status) (string, error) {
	link := regexp.MustCompile(`(?i)/` + regexp.QuoteMeta(repo) + `(/actions/runs/(\d{1,18})/jobs/\d+)$`).
		FindStringSubmatch(status.TargetURL)
	if link == nil {
		return "", nil
	}
	page := link[1]
	runID, _ := strconv.ParseInt(link[2], 10, 64)
	id, err := c.findJob(ctx, repo, runID, page)
	if err != nil {
		return "", err
	}
	// The web page's own download needs no id, but takes no token: it serves public repositories.
	r := request{method: http.MethodGet, path: buildWebPath(repo) + page + "/logs"}
	if id != 0 {
		r.path = buildRepoPath(repo, "actions", "jobs", id, "logs")
	}
	resp, err := c.send(ctx, r)
	if err != nil {
		return "", err
	}
	log, err := c.readBody(ctx, r, resp, maxResponseBytes)
	return string(log), ignorePermanentError(err)
}

type actionsJob struct {
	ID      int64  `json:"id"`
	HTMLURL string `json:"html_url"`
}

// jobSearchRadius bounds the requests that findJob makes.
const jobSearchRadius = 40

// findJob returns the id of the job shown on a web page, or 0.
//
// A status has the run's per-repository number, whereas the API takes server-wide IDs, which only owners may list. But
// the two are equal while one repository runs all the jobs; and the IDs of tasks, which any reader may list, stay close
// to the IDs of their jobs.
func (c *Reader) findJob(ctx context.Context, repo string, runID int64, page string) (int64, error) {
	matchesPage := func(j actionsJob) bool { return strings.HasSuffix(j.HTMLURL, page) }
	runJobs, err := c.get[struct{ Jobs []actionsJob }](ctx, buildRepoPath(repo, "actions", "runs", runID, "jobs"),
		newFirstPageQuery())
	if i := slices.IndexFunc(runJobs.Jobs, matchesPage); i >= 0 {
		return runJobs.Jobs[i].ID, nil
	} else if err != nil {
		return 0, ignorePermanentError(err)
	}

	type task struct {
		ID  int64 `json:"id"`
		Run int64 `json:"run_number"`
	}
	recentRuns, err := c.get[struct {
		Tasks []task `json:"workflow_runs"`
	}](ctx, buildRepoPath(repo, "actions", "tasks"), newFirstPageQuery())
	i := slices.IndexFunc(recentRuns.Tasks, func(t task) bool { return t.Run == runID })
	if i < 0 {
		return 0, ignorePermanentError(err)
	}
	for distance := range int64(jobSearchRadius) {
		for _, id := range []int64{recentRuns.Tasks[i].ID - distance, recentRuns.Tasks[i].ID + distance + 1} {
			if id < 1 {
				continue
			}
			j, err := c.get[actionsJob](ctx, buildRepoPath(repo, "actions", "jobs", id), nil)
			if matchesPage(j) || ignorePermanentError(err) != nil {
				return j.ID, err
			}
		}
	}
	return 0, nil
}

// ignorePermanentError returns nil if err is a response with a status up to 500, except 429: the resource is missing or
// denied.
func ignorePermanentError(err error) error {
	e, ok := errors.AsType[*Error](err)
	if ok && e.Status != 0 && e.Status != http.StatusTooManyRequests && e.Status <= http.StatusInternalServerError {
		return nil
	}
	return err
}
