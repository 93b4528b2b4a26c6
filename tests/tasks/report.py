"""Turns the results of a run into Markdown tables."""

import statistics

GROUPS = {
    "All": lambda result: True,
    "Small": lambda result: result["kind"] == "small",
    "Package": lambda result: result["kind"] == "package",
    "Question": lambda result: result["kind"] == "question",
    "Set aside": lambda result: result["held_out"],
}
TOTALS = {
    "False claims, exit 0": "false_claim",
    "Wrong changes, exit 0": "wrong_change",
    "Requests": "requests",
    "Tokens in": "input_tokens",
    "Tokens out": "output_tokens",
    "Seconds": "seconds",
}


def tables(results):
    agents = list(dict.fromkeys(result["agent"] for result in results))
    columns = {agent: [result for result in results if result["agent"] == agent] for agent in agents}
    summary = [[title, *(finished(own, belongs) for own in columns.values())] for title, belongs in GROUPS.items()]
    for title, key in TOTALS.items():
        summary.append([title, *(round(sum(result[key] for result in own)) for own in columns.values())])
    medians = (round(statistics.median(result["seconds"] for result in own)) for own in columns.values())
    summary.append(["Median seconds", *medians])
    summary.append([f"Time against {agents[0]}", *(time_ratio(own, columns[agents[0]]) for own in columns.values())])

    names = dict.fromkeys(result["task"] for result in results)
    tasks = [[name, *(verdict(own, name) for own in columns.values())] for name in names]
    return f"{table(['Task', *agents], tasks)}\n\n{table(['', *agents], summary)}"


def finished(results, belongs):
    members = [result for result in results if belongs(result)]
    return f"{sum(result['finished'] for result in members)} of {len(members)}"


def time_ratio(results, others):
    """Compares the tasks that both agents were given."""
    theirs = {result["task"]: result["seconds"] for result in others}
    shared = [result for result in results if result["task"] in theirs]
    total = sum(theirs[result["task"]] for result in shared)
    return f"{sum(result['seconds'] for result in shared) / total:.2f}" if shared else ""


def verdict(results, name):
    for result in results:
        if result["task"] == name:
            return f"{'yes' if result['finished'] else 'no'}, {result['seconds']:.0f} s"
    return ""


def table(heading, rows):
    rule = ["---"] + ["--:"] * (len(heading) - 1)
    return "\n".join(f"| {' | '.join(map(str, row))} |" for row in [heading, rule, *rows])
