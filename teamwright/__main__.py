from teamwright.cli import main

main()
