from local_cli.main import main

main()
