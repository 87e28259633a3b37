"""Whether acting on priqa's answers gives a better splat, by the project's own fitter."""
