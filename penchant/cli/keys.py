"""`penchant keys`: API keys with limited rights."""

import sys
from typing import Annotated, Literal

import typer

from penchant.cli.installation import open_installation
from penchant.cli.tables import ago, print_table

app = typer.Typer(help="Create, list and revoke API keys.", no_args_is_help=True)

Name = Annotated[str, typer.Argument(help="What the key is for, such as web-shop.")]


@app.command()
def create(
    name: Name,
    right: Annotated[
        Literal["public", "read", "write", "admin"],
        typer.Option(help="Each includes those before it. A public key is safe in a browser."),
    ] = "read",
) -> None:
    """Make a key and print it, this once."""
    from penchant.store import api_keys

    with open_installation() as (_, store):
        print(api_keys.create(store, name, api_keys.Right[right]))
    print(f"Copy this {right} key now: only its hash is stored.", file=sys.stderr)


@app.command("list")
def list_keys() -> None:
    """List the keys, without their secrets."""
    from penchant.store import api_keys

    with open_installation() as (_, store):
        rows = [(key.name, key.right.name, ago(key.created_at)) for key in api_keys.list_keys(store)]
    if rows:
        print_table(["Name", "Right", "Created"], rows)
    else:
        print("There are no keys beside the main one. Add one with `penchant keys create NAME`.")


@app.command()
def revoke(name: Name) -> None:
    """End a key. A running service stops taking it within seconds."""
    from penchant.store import api_keys

    with open_installation() as (_, store):
        api_keys.revoke(store, name)
    print(f"Revoked {name}.")
