name: gitea-issue-agent
version: 1.0.0
description: Process Gitea issues from a proposal, through a person's approval, to a draft pull request.
requires_env:
  - name: GITEA_BASE_URL
    description: The address of the Gitea or Forgejo server
  - name: GITEA_TOKEN
    description: A bot account's token with read:user, write:issue and write:repository
    secret: true
provides_tools:
  - gitea_agent_status
  - gitea_list_repositories
  - gitea_issue_agent_scan
  - gitea_get_issue
  - gitea_fetch_issue_images
  - gitea_comment_issue
  - gitea_create_pull_request
