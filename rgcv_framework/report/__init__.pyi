from .figure import plot as plot
from .page import notebook_html as notebook_html
from .page import write_report as write_report
