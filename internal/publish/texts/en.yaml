# {name} stands for a value. The phrases under proposal are the ones that a model
# is asked to translate when an issue is in a language that has no file here. Their keys are
# stored with a proposal, so they must not change.
proposal:
  title: Proposal
  revised: Revised proposal
  cause: Likely cause
  plan: Planned change
  tests: Tests
  files: Files
  branch: Branch
  dependencies: New dependencies
  unseen: "Images that could not be sent to the model:"
  foreseen: "As planned, this change will be rejected because of the setting {setting}."
  approve_comment: "To approve, {approvers} can comment {approve}, optionally followed by instructions."
  approve_label: "Adding the label {label} approves it."
  otherwise: "Nothing is implemented before approval. Reply to change the plan, or comment {cancel}."
other:
  or: or
  not_approved: "This has not approved the proposal."
  hint_wording: "That did not approve the proposal."
  hint_new_label: "That label was created or renamed after the proposal, so it has not approved it. Remove it and add it again."
  hint_not_approver: "Your comment cannot approve this proposal."
  invalidated_issue_changed: "The issue was edited after the proposal, so the proposal is no longer valid."
  invalidated_proposal_changed: "The proposal was edited or deleted, so it is no longer valid."
  invalidated_retry: "Samovar writes a new proposal when an allowed author comments, for example {retry}."
  edited: "Samovar ignores these edits, because anybody with write access can edit a post and the forge does not name the editor:"
  edited_description: "The description. Write a new comment to ask for a change."
  edited_unanswered: "The issue's text. Comment {retry} to have it read again."
  edited_comment: "[This comment]({link}), with any command in it. Post it as a new comment if it should count."
  retargeted: "The base branch was changed by a user who is not an allowed author. It supplies the settings and the checks, so work continues only after an allowed author comments {retry}."
  withdraw_approval: "The base branch was changed, so the last review no longer covers this pull request, and its approval is withdrawn. If no new review follows, comment {review}."
  duplicate_pull: "This pull request is a duplicate: the server created it twice. Work continues in {pull}."
  too_large_description: "The description is larger than 1 MiB, so Samovar does not read it. Shorten it, and attach long logs as files."
  too_large_comment: "A comment here is larger than 1 MiB, so Samovar has ignored it, with any command in it. Write a shorter one, and attach long logs as files."
  too_large_thread: "This thread has more than 5,000 comments and events, so Samovar no longer processes it. Continue in a new one."
  cancelled: "Cancelled. Nothing more is done here until someone comments {retry}."
  daily_limit: "The daily limit {setting} has been reached. Work resumes automatically tomorrow."
  review_limit: "The reviewer still requests changes, and the review rounds have stopped. A person has to decide: dismiss the review, comment with instructions, or comment {retry} for more rounds."
  ci_failing: "CI is still failing after two attempts to fix it. A person has to investigate; {retry} allows two more attempts."
  base_ci_failing: "CI is failing, but the same jobs fail on the base branch, so Samovar does not try to fix them in this pull request."
  pr_ready: "The pull request is ready: {link}"
  pushed: "Pushed {commit}: {title}"
  rebased: "{base} was force-pushed, so this branch was rebased onto it and force-pushed too."
  duplicate_issue: "This issue is a duplicate: the server created it twice. Work continues in {issue}."
  failed_after_push: "The change was pushed to {branch}, but a later step failed."
  failed: "The step failed, and nothing was pushed."
  failed_gate: "The change failed the gate {gate}, and nothing was pushed."
  refused_hosts: "The sandbox blocked these hosts; add the ones that are needed to {setting}:"
  output: Output
  inspect: "{command} shows the session and its patch."
  retry: "Comment {retry} to start again."
  not_tested: "**Not tested.** This project has no checks that Samovar knows of; name them in {file}."
  changed_scripts: "**This change alters what the checks run:**"
  omitted: "**Written in the session, but not pushed** (ignored by git, or inside a submodule):"
  evidence: Evidence
  checks: Checks
  test_count: Tests passing
  before_after: "{before} before, {after} after"
  baseline_failing: "the checks failed before this change"
  regression_test: Regression test
  regression_fails_before: "the changed tests fail on the old code and pass now"
  regression_passes_before: "the changed tests also pass on the old code"
  unmeasured: not measured
  none: none
  size: Size
  size_value: "{files} file(s), +{added} −{deleted}"
  model: Model
  cost: Cost
  cost_unknown: "unknown"
  tokens: "{tokens} tokens"
  verdict_comment: "**No changes requested.** This is a comment, so that it does not count as one of the branch's required approvals."
  findings: Findings outside the diff
  resolved: Resolved since the last review
  unreviewed: Not reviewed
  more: "and {count} more"
  backlog_intro: "Tasks from {file}, one commit each. Samovar rewrites this description after every task."
  backlog_task: Task
  backlog_failed: "The change was discarded. To retry the task, reword it on the base branch, or merge and reset its checkbox to {box}."
