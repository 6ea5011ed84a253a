"""Files laid out for a program to read, with each table as a CSV file that needs no options."""

from knowledge.sheets.describing import describe
from knowledge.sheets.records import Column, Input, Table, is_table
from knowledge.sheets.staging import stage

__all__ = ["Column", "Input", "Table", "describe", "is_table", "stage"]
