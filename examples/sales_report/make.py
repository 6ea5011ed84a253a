"""Writes two made-up PDFs and a workbook, laid out as people do it, into the folder given."""

import sys
from pathlib import Path

from openpyxl import Workbook

sys.path.insert(0, str(Path(__file__).parent.parent))

from papers import write_pdf

folder = Path(sys.argv[1])
market = ["This review covers three regions.", "Demand in East China grew by 18% after the new warehouse opened."]
write_pdf(folder / "market.pdf", "Market review", market)
risks = ["Prices were stable.", "Suppliers delivered on time.", "Floods closed the South China depot for 12 days."]
write_pdf(folder / "risks.pdf", "Risk report", risks)

book = Workbook()
sheet = book.active
sheet.title = "销售"
sheet.append(["2025 年销售明细"])
sheet.append(["区域", "月份", "销售额"])
for region, base in {"华东": 3000, "华北": 2000, "华南": 1000}.items():
    for month in range(1, 13):
        amount = base + 10 * month
        sheet.append([region if month == 1 else None, f"{month}月", f"{amount:,}" if month % 2 else amount])
    sheet.merge_cells(start_row=sheet.max_row - 11, end_row=sheet.max_row, start_column=1, end_column=1)
sheet.append(["合计", None, 74_340])
book.save(folder / "sales.xlsx")
