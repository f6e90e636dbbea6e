from seuil.presentation.charts.overlay import models_chart as models_chart
