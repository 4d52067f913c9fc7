"""Requests whose right answers repeat themselves. The loop guard was not tuned on them.

Most begin the assistant's reply, since a small model otherwise talks about the task instead.
"""

import json
from collections.abc import Iterator

Messages = list[dict[str, str]]

NAMES = "Abel Bria Cato Dara Emil Faye Gino Hedy Ilse Joao Kira Lars Mona Nils Orla Pia".split()  # noqa: SIM905
CITIES = "Oslo Lima Pune Graz Cork Kobe Baku Nice Bern Riga Doha Lyon".split()  # noqa: SIM905


def task(request: str, start: str = "") -> Messages:
    reply = [{"role": "assistant", "content": start}] if start else []
    return [{"role": "user", "content": request}, *reply]


def files() -> Iterator[tuple[str, str, str]]:
    """A language, a text, and an edit to make to it."""
    record = {"plan": "basic", "paid": True, "seats": 5}
    records = ",\n".join(json.dumps({"user": name} | record) for name in NAMES[:14])
    yield "json", f"[\n{records}\n]", "change the user Gino to Gina"
    yield "csv", "day,rain,snow,hail\n" + "0,0,0,0\n" * 14, "rename the column hail to sleet"
    yield "csv", "name,team,active\n" + "".join(f"{n},red,yes\n" for n in NAMES), "put Pia in blue"
    host = "{}:\n  image: worker\n  restart: always\n  replicas: 2\n"
    yield "yaml", "".join(host.format(city.lower()) for city in CITIES), "give lyon 3 replicas"
    test = "def test_{0}():\n    user = make_user('{0}')\n    assert user.is_active\n\n"
    yield "python", "".join(test.format(n.lower()) for n in NAMES[:10]), "rename joao to joan"
    yield "html", "<ul>\n" + '  <li class="slot">Empty</li>\n' * 20 + "</ul>", "change ul to ol"
    line = "WARN the disk is almost full, so the job will be tried again later\n"
    yield "text", f"INFO started\n{line * 14}INFO stopped", "change stopped to finished"
    rule = ".{} {{\n  margin: 0 auto;\n  color: black;\n}}\n"
    yield "css", "".join(rule.format(city.lower()) for city in CITIES), "make .lyon red"
    row = "| {} | not yet started | nobody has been assigned |\n"
    table = "| Site | State | Owner |\n|---|---|---|\n" + "".join(map(row.format, CITIES))
    yield "markdown", table, "rename the column Site to City"


def echoes() -> Iterator[Messages]:
    for language, text, edit in files():
        block = f"```{language}\n{text.rstrip()}\n```"
        yield task(f"Copy this file exactly.\n{block}", f"```{language}\n")
        yield task(f"In this file, {edit}. Give the whole file.\n{block}", f"```{language}\n")


def boards() -> Iterator[Messages]:
    for size, cell in [(8, "0"), (9, "0"), (12, "0"), (8, '"."'), (10, "None"), (9, "False")]:
        row = f"[{', '.join([cell] * size)}]"
        request = f"Write out a {size} by {size} board of {cell} as a Python list, with every row."
        yield task(request, f"```python\nboard = [\n    {row},\n    {row},\n    [")


def records() -> Iterator[Messages]:
    names = ", ".join(NAMES[:14])
    for language, first in [
        ("json", '[\n{"name": "Abel", "role": "guest", "verified": false, "credits": 0},\n'),
        ("sql", "INSERT INTO guests (name, role, credits) VALUES ('Abel', 'guest', 0);\n"),
        ("yaml", "- name: Abel\n  role: guest\n  verified: false\n"),
        ("xml", '<guest name="Abel" role="guest" verified="false"/>\n'),
    ]:
        request = f"Write one {language} record for each of these new guests: {names}."
        yield task(request, f"```{language}\n{first}")
    thanks = ", thank you very much for coming to our party last week.\n"
    yield task(f"Write the same line of thanks to each of: {names}.", f"Dear Abel{thanks}")
    line = "I will put my tools away when I have finished with them."
    yield task(f'Write "{line}" 15 times, in a numbered list.', f"1. {line}\n2.")


def tool_calls() -> Iterator[Messages]:
    for tool, key, values in [
        ("get_weather", "city", CITIES),
        ("send_reminder", "to", NAMES[:12]),
        ("read_file", "path", [f"reports/2031/{city.lower()}.txt" for city in CITIES]),
        ("close_ticket", "number", [str(number) for number in range(410, 424)]),
    ]:
        call = json.dumps({"name": tool, "arguments": {key: values[0]}})
        request = f"Call the tool {tool} once for each {key}, all at once: {', '.join(values)}."
        yield task(request, f"<tool_call>{call}</tool_call>\n<tool_call>")


TASKS = [*echoes(), *boards(), *records(), *tool_calls()]
