from .outputs import FIGURES_OF_ROWS as FIGURES_OF_ROWS
from .outputs import comparison_files as comparison_files
from .outputs import page_without_table as page_without_table
from .outputs import separation_files as separation_files
from .overview import benchmark_files as benchmark_files
