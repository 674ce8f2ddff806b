# Samovar's settings. Values that are commented out are the defaults, unless marked as an example.
# ${NAME} in a value is taken from the environment. Check your edits with `samovar doctor`.

forge:
  url: ""                         # as in https://git.example.com; or set GITEA_BASE_URL
  repos: []                       # owner/name or owner/*; empty: all that the implementer can push to
  # base_branch: ""               # empty: each repository's default branch
  # poll_interval: 5s
  # lookback: 168h                # in a newly seen repository, older threads wait for a mention
  # priority_labels: [P0, P1]
  # webhook_secret: ""            # set: POST /webhook is served

# One forge account each, with token, token_file or tea_config.
# A token needs the scopes read:user, write:issue and write:repository.
personalities:
  implementer:
    token: "${GITEA_TOKEN}"
  # reviewer:                     # example; without a reviewer there are no reviews
  #   token_file: ~/.config/samovar/reviewer.token

# Whose words Samovar acts on. Approvers are included. With nobody listed, nothing is done.
allowed_authors: []

approval:
  approvers: []                   # who may approve by comment; empty: only labels approve
  # required: true
  # labels: [samovar-approved, hermes-approved, "approved-by-{login}", "{login}-approved"]

model:
  provider: ""                    # anthropic, openai (any compatible server) or ollama
  name: ""                        # such as claude-sonnet-5-6 or gpt-6.2-sol; or set SAMOVAR_MODEL=provider/name
  # base_url: ""                  # empty: the provider's own service, or OLLAMA_HOST
  # api_key: ""                   # empty: ANTHROPIC_API_KEY or OPENAI_API_KEY
  # api: ""                       # for openai: responses or chat; empty: responses at OpenAI and Azure, else chat
  # effort: ""                    # the provider's reasoning effort, such as low, medium or high

# engine: builtin                 # builtin, claude-code, opencode or command
# review: {max_rounds: 2, counts_as_approval: false}
# branch_prefix: samovar/
# language: ""                    # empty: answer in the language of the issue

# sandbox:
#   kind: auto                    # auto, bubblewrap or docker
#   image: ""                     # for docker
#   allow_hosts: []               # reachable after setup; nothing else is
#   mounts: []                    # host paths, shown read-only
#   memory_mb: 4096
#   disk_mb: 10240
#   processes: 1024

# permissions: {deny_tools: [], deny_prefixes: [], deny_commands: []}

# limits:
#   session_time: 45m
#   session_turns: 150
#   session_tokens: 10000000
#   session_usd: 5
#   daily_usd: 25
#   daily_sessions: 200
#   thread_daily_sessions: 20

# project:                        # a repository's .samovar.yaml can add to this and tighten it
#   dir: .
#   setup: []                     # shell commands; empty: chosen from the repository's files
#   checks: []                    # likewise
#   services: []                  # kept running in the sandbox, such as a test database
#   allowed_paths: []             # globs; empty: everywhere
#   protected_paths: []           # globs, added to the built-in list
#   max_changed_lines: 800
#   max_binary_bytes: 1048576
#   command_time: 20m

# overrides:                      # example
#   acme/playground:
#     approval: {required: false}

# backlogs:                       # example
#   - {repo: acme/shop, file: BACKLOG.md, branch: agent/daily, max_tasks: 3, schedule: "0 2 * * *"}

# push:                           # example; by default Samovar pushes over HTTPS as the implementer
#   url: "ssh://git@git.example.com:22/{owner}/{repo}.git"
#   ssh_key: ~/.config/samovar/deploy_key
#   known_hosts: ~/.config/samovar/known_hosts

# telegram: {token: "", allowed_users: {}}   # allowed_users maps a Telegram user id to a forge login

# state_dir: ~/.local/state/samovar
# retention: {history: 2160h, caches: 336h, max_mb: 10240}   # what is pruned from state_dir
# database_url: ""                # empty: SQLite in state_dir; or postgres://user:password@host/database
# listen: 127.0.0.1:8731          # health, metrics, the webhook and the dashboard
# workers: 2                      # sessions at once
