from memcoach.cli import main

main()
