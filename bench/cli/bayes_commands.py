"""The `bayes` commands, which teach the ideas behind Naive Bayes: Beta updating, inference and d-separation."""

import math
import os
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from bench.console import stderr
from bench.errors import UserError
from bench.utils.wording import visible

if TYPE_CHECKING:
    from bench.bayes.network import Network

app = typer.Typer(
    help="Beta updating, network inference and d-separation.", no_args_is_help=True, rich_markup_mode=None
)

Net = Annotated[str, typer.Argument(metavar="NET", help="A BIF file, or a classic network such as asia.")]
Factorise = Annotated[bool, typer.Option("--factorise", "--factorize", help="Print the joint's factorisation.")]
Draw = Annotated[Path | None, typer.Option(metavar="FILE", help="Draw the graph: a .png, .svg or .pdf.")]


def spread_given(arguments: list[str]) -> list[str]:
    """Read `--given A B` as `--given A --given B`, which the parser cannot do itself."""
    spread: list[str] = []
    for argument in arguments:
        if arguments[0] == "bayes" and spread[-2:-1] == ["--given"] and not argument.startswith("-"):
            spread.append("--given")
        spread.append(argument)
    return spread


@app.command()
def coin(
    prior: Annotated[tuple[float, float], typer.Option(metavar="A B", help="The Beta prior.")] = (1, 1),
    tosses: Annotated[str | None, typer.Option(help="Observed tosses, such as HTTH or 1001.")] = None,
    simulate: Annotated[int | None, typer.Option(min=0, metavar="N", help="Simulate N tosses [default: 500].")] = None,
    bias: Annotated[float | None, typer.Option(min=0, max=1, help="Simulated chance of heads [default: 0.5].")] = None,
    seed: Annotated[int | None, typer.Option(min=0, help="The simulation's seed [default: 0].")] = None,
    steps: Annotated[str | None, typer.Option(help="Toss counts to show, such as 0,1,10.")] = None,
    level: Annotated[float, typer.Option(min=0.01, max=0.9999, help="The intervals' probability.")] = 0.95,
    out: Annotated[Path, typer.Option(metavar="DIR", help="For coin.png and coin.csv.")] = Path("results/coin"),
) -> None:
    """Update a Beta prior on a coin's bias, toss by toss. Prints CSV."""
    from bench.bayes import beta
    from bench.report.bayes_pictures import draw_coin
    from bench.results.store import print_csv, write_csv

    if not all(0 < number < math.inf for number in prior):
        raise UserError(f"--prior takes two numbers above 0; got {prior[0]:g} and {prior[1]:g}.")
    if tosses is None:
        bias = 0.5 if bias is None else bias
        is_heads = beta.simulate(500 if simulate is None else simulate, bias, seed or 0)
    elif (simulate, bias, seed) == (None, None, None):
        is_heads = beta.parse_tosses(tosses)
    else:
        raise UserError("give either --tosses or a simulation (--simulate, --bias, --seed), not both.")
    table = beta.updates(beta.Beta(*prior), is_heads, beta.parse_steps(steps or ""), level)
    _refuse_foreign(out, ",".join(table.columns))
    out.mkdir(parents=True, exist_ok=True)
    write_csv(table, out / "coin.csv")
    draw_coin(table, level, bias, out / "coin.png")
    print_csv(table.round(6))
    stderr.print(visible(f"Wrote {out / 'coin.png'} and {out / 'coin.csv'}"))


def _refuse_foreign(out: Path, header: str) -> None:
    """Overwrite only our own files: a table with our header, and beside it a picture that matplotlib drew."""
    table, picture = out / "coin.csv", out / "coin.png"
    has_own_table = table.is_file() and table.read_bytes().startswith(f"{header}\n".encode())
    has_own_picture = has_own_table and picture.is_file() and b"Software\0Matplotlib" in picture.read_bytes()[:200]
    for path, is_own in ((table, has_own_table), (picture, has_own_picture)):
        if os.path.lexists(path) and not is_own:
            raise UserError(f"{path}: was not written by this command. Move it, or choose another folder with --out.")


@app.command()
def query(
    net: Net,
    target: Annotated[list[str], typer.Option(metavar="X", help="The variable to ask about.")],
    given: Annotated[list[str] | None, typer.Option(metavar="A=a ...", help="The evidence.")] = None,
    factorise: Factorise = False,
    draw: Draw = None,
) -> None:
    """Print a variable's exact posterior in a Bayesian network."""
    from bench.bayes.network import load_network

    network = load_network(net)
    targets = [network.variable(name) for name in target]
    evidence = network.evidence(given or [])
    condition = " | " + ", ".join(f"{name}={state}" for name, state in evidence.items()) if evidence else ""
    for name in targets:
        for state, probability in network.posterior(name, evidence).items():
            number_format = ".5e" if 0 < probability < 1e-4 else ".6f"
            print(visible(f"P({name}={state}{condition}) = {probability:{number_format}}"))
    _show(network, set(targets), set(evidence), factorise, draw)


@app.command()
def separated(
    net: Net,
    first: Annotated[str, typer.Argument(metavar="X")],
    second: Annotated[str, typer.Argument(metavar="Y")],
    given: Annotated[list[str] | None, typer.Option(metavar="Z ...", help="The observed variables.")] = None,
    factorise: Factorise = False,
    draw: Draw = None,
) -> None:
    """Say whether X and Y are d-separated, and what blocks or opens the way."""
    from bench.bayes.network import load_network, separation

    network = load_network(net)
    first, second = network.variable(first), network.variable(second)
    observed = {network.variable(name.strip()) for names in given or [] for name in names.split(",") if name}
    result = separation(network, first, second, observed)
    condition = f" given {', '.join(sorted(observed))}" if observed else ""
    print(visible(f"{first} and {second} are {'' if result.separated else 'not '}d-separated{condition}."))
    print(visible("\n".join(f"  {reason}" for reason in result.reasons)))
    _show(network, {first, second}, observed, factorise, draw)


def _show(network: "Network", asked: set[str], given: set[str], factorise: bool, draw: Path | None) -> None:
    if factorise:
        print(visible(network.factorisation()))
    if draw:
        from bench.report.bayes_pictures import draw_network

        draw_network(network.parents, network.order(), asked, given, draw)
        stderr.print(visible(f"Wrote {draw}"))
