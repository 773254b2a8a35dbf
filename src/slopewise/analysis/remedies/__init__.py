"""What would mend a fit that fails its checks."""

from slopewise.analysis.remedies.advice import Remedies, find_remedies
from slopewise.analysis.remedies.remedy import Remedy
from slopewise.analysis.remedies.scales import BoxCox

__all__ = ["BoxCox", "Remedies", "Remedy", "find_remedies"]
