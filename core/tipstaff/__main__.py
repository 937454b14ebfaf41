from tipstaff._cli import run

run()
