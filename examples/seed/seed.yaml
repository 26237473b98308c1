# Run in this folder: graphferry import seed.yaml --url URL
tasks:
  - name: users
    src: data
    filter: "*.yaml"
    batchSize: 2
    mutation: |
      mutation ($users: [vcs_User_insert_input!]!) {
        insert_vcs_User(objects: $users) { affected_rows }
      }
