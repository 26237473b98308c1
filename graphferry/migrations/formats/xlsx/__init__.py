"""Excel's workbooks: the format, the cells of a sheet, and writing one."""

from graphferry.migrations.formats.xlsx.format import Xlsx

FORMAT = Xlsx
