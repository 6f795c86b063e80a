#!/usr/bin/python3
"""Writes this folder's workbooks, with two libraries that have nothing in common with our reader.

Run it here. It needs Debian's python3-openpyxl and python3-xlsxwriter.
"""
import datetime

import openpyxl
import xlsxwriter


def delivery():
    """A cover, title rows, a header of two rows, a sheet for each rack, and things that are hidden."""
    book = openpyxl.Workbook()
    book.active.title = "Cover"
    book.active.append(["Order", 4711])
    racks = {
        "Rack A": [
            ["a1", "w1", "S1", 12, "00:00:5e:00:53:01", "198.51.100.1", "root", "sesame-1"],
            [None, None, None, None, "00:00:5e:00:53:11"],
            [None, "gone", "S9", 13, "00:00:5e:00:53:09", "198.51.100.9", "root", "sesame-9"],
            [None, "w2", "S2", 14, "00:00:5e:00:53:02", "198.51.100.2", "root", "sesame-2"],
        ],
        "Rack B's": [["b1", "w3", "S3", 1, "00:00:5e:00:53:03", "198.51.100.3", "root", "sesame-3"]],
        "Old": [["z1", "w1", "S1", 1, "00:00:5e:00:53:04", "198.51.100.4", "root", "sesame-old"]],
    }
    for name, rows in racks.items():
        sheet = book.create_sheet(name)
        sheet.append(["Delivery note"])
        sheet.append([])
        sheet.append(["Rack", "Hostname", "Serial", "U", "MAC", "iDRAC"])
        sheet.append([None] * 5 + ["IP", "User", "Password"])
        for row in rows:
            sheet.append(row)
        for cells in ["A1:H1", "F3:H3"] + [f"{c}3:{c}4" for c in "ABCDE"]:
            sheet.merge_cells(cells)
    for cells in ["A5:A8"] + [f"{c}5:{c}6" for c in "BCDFGH"]:
        book["Rack A"].merge_cells(cells)
    book["Rack A"].row_dimensions[7].hidden = True
    book["Old"].sheet_state = "hidden"
    switches = book.create_sheet("Switches")
    switches.append(["Hostname", "IP"])
    switches.append(["tor1", '="192.0.2."&250'])
    book.save("delivery.xlsx")


def cells(name, **options):
    """Each kind of cell, as a serial."""
    book = xlsxwriter.Workbook(name, options)
    sheet = book.add_worksheet()
    style = lambda code: book.add_format({"num_format": code})
    sheet.write_row(1, 1, ["Host\nname", "Serial", "IP"])
    for row, (node, write, *value) in enumerate([
        ("text", sheet.write_string, "0123"),
        ("number", sheet.write_number, 123456789012345),
        ("padded", sheet.write_number, 45, style("000000")),
        ("rounded", sheet.write_number, 12345678901234567890),
        ("exponent", sheet.write_number, 12e4, style(11)),
        ("date", sheet.write_datetime, datetime.date(2020, 1, 2), style("d-mmm")),
        ("formula", sheet.write_formula, '="AB"&1', None, "AB1"),
        ("unsaved", sheet.write_formula, '="AB"&2'),
        ("error", sheet.write_formula, "=1/0", None, "#DIV/0!"),
        ("rich", sheet.write_rich_string, "CD", book.add_format({"bold": True}), "3"),
        ("escape", sheet.write_string, "E_x0041_"),
    ], 2):
        sheet.write(row, 1, node)
        write(row, 2, *value)
        sheet.write(row, 3, f"192.0.2.{row}")
    sheet.write(row, 6, "a remark beside the table")
    book.close()


delivery()
cells("cells.xlsx")
cells("cells-inline.xlsx", constant_memory=True)
