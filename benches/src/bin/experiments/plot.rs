//! Panels of lines, drawn as SVG.

use std::path::Path;

use anyhow::Result;
use plotters::coord::Shift;
use plotters::prelude::*;

/// Colours that stay distinct to colour-blind readers.
const COLOURS: [RGBColor; 5] = [
    RGBColor(0, 114, 178),
    RGBColor(213, 94, 0),
    RGBColor(0, 158, 115),
    RGBColor(204, 121, 167),
    RGBColor(230, 159, 0),
];
const PANEL: (u32, u32) = (400, 340);

#[derive(Clone)]
pub struct Line {
    pub name: String,
    pub points: Vec<(usize, f64)>,
}

impl Line {
    pub fn new(name: impl ToString) -> Self {
        Self { name: name.to_string(), points: Vec::new() }
    }

    pub fn at(&self, x: usize) -> Option<f64> {
        self.points.iter().find(|point| point.0 == x).map(|point| point.1)
    }
}

pub struct Panel {
    pub title: String,
    /// What the others are measured against. It is drawn in black.
    pub baseline: Option<Line>,
    pub lines: Vec<Line>,
}

/// Panels side by side, on the same axes.
pub struct Figure<'a> {
    pub x_name: &'a str,
    pub y_name: &'a str,
    pub x_scale: Scale,
    pub y_scale: Scale,
    pub x_ticks: &'a [usize],
    pub columns: usize,
    pub panels: Vec<Panel>,
}

#[derive(Clone, Copy)]
pub enum Scale {
    Linear,
    Log,
}

impl Scale {
    fn place(self, value: f64) -> f64 {
        match self {
            Self::Linear => value,
            Self::Log => value.log10(),
        }
    }

    fn label(self, place: f64) -> String {
        let value = match self {
            Self::Linear => place,
            Self::Log => 10_f64.powf(place),
        };
        ((value * 1e6).round() / 1e6).to_string()
    }

    /// Round places that enclose the values.
    fn ticks(self, values: impl Iterator<Item = f64>) -> Vec<f64> {
        let places = values.map(|value| self.place(value)).filter(|place| place.is_finite());
        let (low, high) =
            places.fold((f64::MAX, 0.0_f64), |(low, high), x| (low.min(x), high.max(x)));
        let (low, step) = match self {
            Self::Log => (low.floor(), 1.0),
            Self::Linear => {
                let unit = 10_f64.powf((high.max(1e-3) / 5.0).log10().floor());
                let mut steps = [1.0, 2.0, 5.0].into_iter().map(|factor| factor * unit);
                (0.0, steps.find(|step| 6.0 * step >= high).unwrap_or(10.0 * unit))
            }
        };
        let steps = ((high - low) / step).ceil().max(1.0) as u32;
        (0..=steps).map(|at| low + step * f64::from(at)).collect()
    }
}

impl Figure<'_> {
    pub fn draw(&self, path: &Path) -> Result<()> {
        let rows = self.panels.len().div_ceil(self.columns);
        let size = (PANEL.0 * self.columns as u32, PANEL.1 * rows as u32);
        let page = SVGBackend::new(path, size).into_drawing_area();
        page.fill(&WHITE)?;
        let lines = self.panels.iter().flat_map(|panel| panel.lines.iter().chain(&panel.baseline));
        let y_ticks = self.y_scale.ticks(lines.flat_map(|line| &line.points).map(|point| point.1));
        for (panel, area) in self.panels.iter().zip(page.split_evenly((rows, self.columns))) {
            self.draw_panel(panel, &area, &y_ticks)?;
        }
        page.present()?;
        eprintln!("drew {}", path.display());
        Ok(())
    }

    fn draw_panel(
        &self,
        panel: &Panel,
        area: &DrawingArea<SVGBackend<'_>, Shift>,
        y_ticks: &[f64],
    ) -> Result<()> {
        let area = area.titled(&panel.title, ("sans-serif", 19))?;
        let (legend, area) = area.split_vertically(22);
        let x_ticks: Vec<f64> =
            self.x_ticks.iter().map(|&x| self.x_scale.place(x as f64)).collect();
        let axis = |ticks: &[f64]| Axis(ticks.to_vec());
        let mut chart = ChartBuilder::on(&area)
            .margin(6)
            .margin_right(22)
            .margin_bottom(14)
            .x_label_area_size(38)
            .y_label_area_size(72)
            .build_cartesian_2d(axis(&x_ticks), axis(y_ticks))?;
        chart
            .configure_mesh()
            .light_line_style(TRANSPARENT)
            .bold_line_style(BLACK.mix(0.1))
            .label_style(("sans-serif", 15))
            .x_desc(self.x_name)
            .y_desc(self.y_name)
            .x_label_formatter(&|&x| self.x_scale.label(x))
            .y_label_formatter(&|&y| self.y_scale.label(y))
            .draw()?;

        let mut left = 40;
        let baseline = panel.baseline.iter().zip([BLACK]);
        for (line, colour) in baseline.chain(panel.lines.iter().zip(COLOURS)) {
            let place =
                |&(x, y): &(usize, f64)| (self.x_scale.place(x as f64), self.y_scale.place(y));
            let points = line.points.iter().map(place).filter(|point| point.1.is_finite());
            chart.draw_series(LineSeries::new(points.clone(), colour.stroke_width(2)))?;
            chart.draw_series(points.map(|point| Circle::new(point, 3, colour.filled())))?;
            legend.draw(&Circle::new((left, 11), 4, colour.filled()))?;
            legend.draw(&Text::new(&*line.name, (left + 8, 6), ("sans-serif", 15)))?;
            left += 26 + 7 * line.name.len() as i32;
        }
        Ok(())
    }
}

/// An axis from its first tick to its last.
struct Axis(Vec<f64>);

impl Ranged for Axis {
    type FormatOption = plotters::coord::ranged1d::DefaultFormatting;
    type ValueType = f64;

    fn map(&self, value: &f64, (from, to): (i32, i32)) -> i32 {
        let range = self.range();
        from + (f64::from(to - from) * (value - range.start) / (range.end - range.start)).round()
            as i32
    }

    fn key_points<Hint: plotters::coord::ranged1d::KeyPointHint>(&self, _: Hint) -> Vec<f64> {
        self.0.clone()
    }

    fn range(&self) -> std::ops::Range<f64> {
        self.0[0]..self.0[self.0.len() - 1]
    }
}
