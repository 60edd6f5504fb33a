from expkit.cli import app

app(prog_name="expkit")
