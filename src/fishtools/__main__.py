from .cli.startup import main

main()
