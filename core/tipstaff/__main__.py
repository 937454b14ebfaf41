from tipstaff._cli import main

main()
