from spanwarden.cli.main import main

main()
