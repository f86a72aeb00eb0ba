"""Print the outcome and name of each test in a JUnit file, for tools/test."""

import sys
from xml.etree import ElementTree


def main(report: str) -> None:
    for case in ElementTree.parse(report).iter('testcase'):
        tags = {child.tag for child in case}
        outcome = min(tags & {'error', 'failure', 'skipped'}, default='passed')
        print(outcome, f'{case.get("classname")}.{case.get("name")}')


if __name__ == '__main__':
    main(sys.argv[1])
