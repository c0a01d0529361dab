from signoff.cli import app

app(prog_name="signoff")
