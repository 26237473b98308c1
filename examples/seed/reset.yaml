# Deletes what seed.yaml has made, and nothing else.
tasks:
  - name: delete users
    idempotent: true
    mutation: |
      mutation {
        delete_vcs_User(where: {origin: {_eq: "seed"}}) { affected_rows }
      }
