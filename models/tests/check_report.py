"""Use reports in Chromium, on a laptop and on a phone: of 77 rows, of 20,000 rows, and of a comparison.

Usage: check_report.py PRIQA OUTPUT_FOLDER, in the folder where the run was made.
"""

import sys
import time
from pathlib import Path

import report_table as table
import report_viewer as viewer
from playwright.sync_api import expect
from report_browser import LAPTOP, PHONE, chromium, opened
from report_runs import compared, grown, merits

MANY_ROWS = 20_000


def check_each(browser, report, checks):
    """Each check is a function and its arguments, and gets a fresh page at each width."""
    for width in (LAPTOP, PHONE):
        for check, *arguments in checks:
            with opened(browser, report, width) as page:
                check(page, *arguments)


def check_small_run(browser, priqa, source):
    report, rows = grown(priqa, source, Path("small"), 77)
    checks = [
        (table.check_summary, merits(rows)),
        (table.check_order_is_named, merits(rows)),
        (table.check_pager_and_titles,),
        (table.check_defects_are_explained,),
        (viewer.check_keyboard,),
        (viewer.check_history,),
        (viewer.check_opened_row_comes_first,),
        (viewer.check_merit_is_drawn,),
        (viewer.check_viewpoint_without_a_winner,),
    ]
    check_each(browser, report, checks)
    for scheme in ("light", "dark"):
        with opened(browser, report, PHONE, scheme) as page:
            viewer.check_box_on_the_border(page)
    with opened(browser, report, PHONE) as page:
        viewer.check_touch(page)


def check_comparison(browser, priqa, source):
    folder = Path("a_long_folder/that_all_paths (and+methods)/share").absolute()
    report, methods = compared(priqa, source, folder)
    checks = [
        (table.check_methods, methods),
        (table.check_shared_folder_is_named_once, folder),
        (viewer.check_true_photo,),
    ]
    check_each(browser, report, checks)


def check_large_run(browser, priqa, source):
    report, rows = grown(priqa, source, Path("large"), MANY_ROWS)
    size = report.stat().st_size
    assert size < 30e6
    for width in (LAPTOP, PHONE):
        started = time.perf_counter()
        with opened(browser, report, width) as page:
            expect(page.locator("#rows canvas").first).to_be_visible()
            print(f"{MANY_ROWS} rows: {size / 1e6:.1f} MB, opened in {time.perf_counter() - started:.1f} s")
            table.check_filters(page, merits(rows))
            viewer.check_keyboard(page)


if __name__ == "__main__":
    with chromium() as browser:
        for check in (check_small_run, check_comparison, check_large_run):
            check(browser, sys.argv[1], Path(sys.argv[2]))
