# One repository's pull requests and recent commits, with all that they refer to.
vcs_PullRequest:
  repository: {name: {_eq: api}}
vcs_Commit:
  repository: {name: {_eq: api}}
  createdAt: {_gte: 2024-03-01}
