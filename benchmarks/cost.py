"""A month's bill, from the counted calls and AWS's list prices for us-east-1."""

from collections import Counter
from pathlib import Path

from benchmarks.calls import METERS, Usage, count_calls
from benchmarks.measure import print_headings, print_row

DAYS = 30
FLEETS = (200, 100_000)

# What one agent does in a day.
DAILY = {
    "Check a memory out": 24,
    "Save and push": 24,
    "Append a message": 200,
    "Resume a session": 100,
    "Save a workspace": 24,
    "A poll that finds nothing": 96,
}
STORED_GB, TABLE_GB = 0.2, 0.01


def _invocations(gigabytes: float, seconds: float) -> float:
    """A million of them on arm64. The seconds are assumed: an emulator cannot measure them."""
    return 0.20 + 13.3334 * gigabytes * seconds


PER_MILLION = {
    "API": 3.50 + _invocations(1.73, 0.1),
    "Table reads": 0.125,
    "Table writes": 0.625,
    "S3 reads": 0.40,
    "S3 writes": 5.00,
    "SQS": 0.50,
    "SSM": 3.00,  # KMS decrypts each one
    "Jobs": _invocations(2, 0.4),
}
PER_GB = STORED_GB * 0.023 + TABLE_GB * (0.25 + 0.20)  # S3; the table with its point-in-time recovery


def print_costs(folder: Path) -> None:
    calls = count_calls(folder)
    tick = calls["A tick with nothing due"]
    calls["A poll that finds nothing"] = calls.pop("A tick, and a poll that finds nothing") - tick
    print_headings(["Operation", *METERS])
    for name, usage in calls.items():
        print_row([name, *(usage[meter] for meter in METERS)])

    daily: Usage = Counter({meter: sum(calls[name][meter] * n for name, n in DAILY.items()) for meter in METERS})
    print()
    print_headings(["Meter", *(f"{fleet:,} agents: a month" for fleet in FLEETS), f"{FLEETS[-1]:,} agents: a second"])
    totals = [fleet * PER_GB for fleet in FLEETS]
    for meter, price in PER_MILLION.items():
        dollars = [(fleet * daily[meter] + 1440 * tick[meter]) * DAYS * price / 1e6 for fleet in FLEETS]
        totals = [total + each for total, each in zip(totals, dollars, strict=True)]
        print_row([meter, *(f"${each:,.2f}" for each in dollars), f"{FLEETS[-1] * daily[meter] / 86_400:,.0f}"])
    print_row(["Storage", *(f"${fleet * PER_GB:,.2f}" for fleet in FLEETS), ""])
    print_row(["**Total**", *(f"**${total:,.0f}**" for total in totals), ""])
