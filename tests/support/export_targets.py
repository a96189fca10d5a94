"""Really run each export. Rows are a dict of lists; `run` gives the predictions and each output's probabilities."""

import json
import math
import sqlite3
from datetime import UTC, date, datetime, time, timedelta

import numpy as np
import pytest

import sapwood


def each_row(rows):
    return [dict(zip(rows, values, strict=True)) for values in zip(*rows.values(), strict=True)]


def classes_of(model):
    classes = getattr(model, "classes_", [])
    return classes if isinstance(classes, list) else [classes]


def as_number(value):
    """A cell as the page on deployment tells a caller of ONNX or a reader of JSON to encode it."""
    if isinstance(value, date):
        moment = value if isinstance(value, datetime) else datetime.combine(value, time())
        moment = moment if moment.tzinfo else moment.replace(tzinfo=UTC)
        return (moment - datetime(1970, 1, 1, tzinfo=UTC)) // timedelta(microseconds=1)
    if isinstance(value, time):
        value = datetime.combine(date.min, value) - datetime.min
    return value.total_seconds() if isinstance(value, timedelta) else math.nan if value is None else value


class Database:
    mark = "?"

    def __init__(self, link):
        self.link = link

    def type_of(self, values):
        value = next((value for value in values if value is not None), 0.0)
        if isinstance(value, datetime):
            return "TIMESTAMPTZ" if value.tzinfo else "TIMESTAMP"
        names = {bool: "BOOLEAN", int: "BIGINT", float: "FLOAT8", str: "TEXT", date: "DATE", time: "TIME"}
        return names.get(type(value), "INTERVAL")

    def cell(self, value):
        return value

    def load(self, rows, types=None):
        quoted = ['"' + name.replace('"', '""') + '"' for name in rows]
        columns = ", ".join(map(" ".join, zip(quoted, types or map(self.type_of, rows.values()), strict=True)))
        self.link.execute("DROP TABLE IF EXISTS cases")
        self.link.execute(f"CREATE TABLE cases (place INTEGER, {columns})")
        cells = [[i, *map(self.cell, row.values())] for i, row in enumerate(each_row(rows))]
        marks = ", ".join([f"({', '.join([self.mark] * len(cells[0]))})"] * len(cells))
        self.link.execute(f"INSERT INTO cases VALUES {marks}", [cell for row in cells for cell in row])

    def select(self, model, **options):
        expression = sapwood.export_sql(model, self.name, **options)
        found = self.link.execute(f"SELECT {expression} FROM cases ORDER BY place").fetchall()
        return [row[0] if len(row) == 1 else list(row) for row in found]

    def run(self, model, rows):
        sapwood.export_sql(model, self.name)  # a refusal comes before the table's own
        self.load(rows)
        return self.select(model), [
            np.transpose([self.select(model, output=i, probability_of=label) for label in classes[:3]])
            for i, classes in enumerate(classes_of(model))
        ]


class SQLite(Database):
    name = "sqlite"

    def __init__(self):
        super().__init__(sqlite3.connect(":memory:"))

    def cell(self, value):
        return value.isoformat() if isinstance(value, date | time) else value


class DuckDB(Database):
    name = "duckdb"

    def cell(self, value):
        return "NaN" if value != value else value  # the client would make it NULL


class PostgreSQL(Database):
    name, mark = "postgresql", "%s"


class Python:
    name = "python"

    def run(self, model, rows):
        exec(sapwood.export_python(model), module := {})
        rows = each_row(rows)
        shares = [module["predict_proba"](row) for row in rows] if classes_of(model) else []
        return list(map(module["predict"], rows)), [shares] if len(classes_of(model)) == 1 else list(
            zip(*shares, strict=True)
        )


class Onnx:
    name = "onnx"

    def session(self, model, **options):
        onnx, runtime = pytest.importorskip("onnx"), pytest.importorskip("onnxruntime")
        proto = sapwood.export_onnx(model, **options)
        onnx.checker.check_model(proto, full_check=True)
        settings = runtime.SessionOptions()
        settings.intra_op_num_threads = 2
        settings.add_session_config_entry("session.intra_op.allow_spinning", "0")
        return runtime.InferenceSession(proto.SerializeToString(), settings, providers=["CPUExecutionProvider"])

    def run(self, model, rows):
        session, feed = self.session(model), {}
        for given in session.get_inputs():
            if len(given.shape) == 2:
                feed["X"] = np.array([list(map(as_number, values)) for values in rows.values()], float).T
            elif given.type == "tensor(string)":
                feed[given.name] = np.array(["(blank)" if cell is None else cell for cell in rows[given.name]], object)
            elif given.type == "tensor(int64)":
                feed[given.name] = np.array([-1 if cell is None else as_number(cell) for cell in rows[given.name]])
            else:
                feed[given.name] = np.array(list(map(as_number, rows[given.name])), float)
        predictions, *shares = session.run(None, feed)
        return predictions.tolist(), shares


class Json:
    """A reader written from the page on deployment alone."""

    name = "json"

    def run(self, model, rows):
        document = json.loads(sapwood.export_json(model), parse_constant=pytest.fail)
        means = np.array([self.mean(document, row) for row in each_row(rows)])
        predictions, shares = [], []
        for output in document["outputs"]:
            own, means = np.hsplit(means, [len(output.get("classes", [0]))])
            if "classes" in output:
                shares.append(own)
                predictions.append([output["classes"][self.choose(document.get("decision"), row)] for row in own])
            else:
                predictions.append(own[:, 0].tolist())
        return predictions[0] if len(predictions) == 1 else list(map(list, zip(*predictions, strict=True))), shares

    def choose(self, decision, shares):
        merits = list(shares)
        if decision:
            for true, predicted, extra in decision["extras"]:
                merits[predicted] -= shares[true] * extra
            if decision["threshold"] is not None:
                is_flagged = shares[decision["positive"]] >= decision["threshold"]
                merits[decision["positive"]] = math.inf if is_flagged else -math.inf
        return merits.index(max(merits))

    def value(self, column, row):
        cell = as_number(row[column["name"]])
        if "levels" not in column:
            return float(cell)
        levels = [float(level["number"]) if isinstance(level, dict) else level for level in column["levels"]]
        return levels.index(cell) if cell in levels else math.nan

    def tested(self, node, values):
        total = 0.0
        for column, weight in node.get("terms") or [(node["column"], 1)]:
            total += weight * values[column]
        return total

    def mean(self, document, row):
        total, values = 0.0, [self.value(column, row) for column in document["columns"]]
        for nodes in document["trees"]:
            stack = [(0, 1.0)]
            while stack:
                number, share = stack.pop()
                if "answer" in (node := nodes[number]):
                    total = total + np.array(node["answer"]) * share
                elif not math.isnan(value := self.tested(node, values)):
                    fits = [value <= float(x) for x in node.get("limits", [])] + [
                        value in x for x in node.get("codes", [])
                    ]
                    stack.append((node["children"][[*fits, True].index(True)], share))
                elif document["divides_rows"]:
                    stack += [
                        (child, share * part) for child, part in zip(node["children"], node["shares"], strict=True)
                    ]
                else:
                    stack.append((node["children"][node["missing"]], share))
        return total / len(document["trees"])
