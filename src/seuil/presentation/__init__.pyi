from .charts import plot as plot
from .text.sentences import describe as describe
from .views import page_of as page_of
