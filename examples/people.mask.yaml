# Hides who wrote what. Every text and JSON field is listed, so it also works with --mask-strict.
vcs_User:
  source: keep
  uid: hash # A key: references to the user get the same hash.
  email: email
  name: name
vcs_Commit:
  sha: keep
  message: redact
  diffStats: keep
  diffStats.ratio: null
vcs_PullRequest:
  title: {constant: A pull request}
vcs_Repository:
  name: keep
  topics: hash
vcs_Organization:
  source: keep
  uid: keep
  name: {constant: Example}
