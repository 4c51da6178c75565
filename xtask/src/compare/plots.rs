//! The report's plots, as SVG.

use anyhow::Result;
use plotters::chart::MeshStyle;
use plotters::coord::Shift;
use plotters::coord::types::RangedCoordf64;
use plotters::prelude::*;

use super::evaluator::Measurements;
use super::histogram::Histogram;
use super::quantity::{format_integer, format_number};

const WIDTH: u32 = 440;
const HEIGHT: u32 = 280;
const FONT: (&str, u32) = ("sans-serif", 15);
const ACCENT: RGBColor = RGBColor(0xc2, 0x41, 0x0c);
const PRIMARY: RGBColor = RGBColor(0x3b, 0x6e, 0x9c);
const SECONDARY: RGBColor = RGBColor(0x6b, 0x72, 0x80);
const GRID: RGBColor = RGBColor(0xe5, 0xe7, 0xeb);

/// A dot for each index that has a value, on a logarithmic scale, with the minimum at the top.
pub fn draw_ranking(
    measured: &[Measurements],
    highlighted_name: &str,
    unit: &str,
    get_value: fn(&Measurements) -> Option<f64>,
) -> Result<String> {
    let mut rows: Vec<_> =
        measured.iter().filter_map(|index| Some((index, get_value(index)?))).collect();
    rows.sort_by(|(_, a), (_, b)| b.total_cmp(a));
    let to_x = |value: f64| value.max(0.01).log10();
    let max_x = to_x(rows[0].1);
    let min_x = to_x(rows[rows.len() - 1].1);
    let max_name_length = rows.iter().map(|(index, _)| index.name().len()).max().unwrap_or(0);
    let start = (min_x - 0.05).floor();
    // The right margin holds the labels of the values.
    let end = (max_x + 0.2 * (max_x - start)).max(start + 1.0);
    render_svg(50 + 20 * rows.len() as u32, |area| {
        let mut chart = create_chart(area, 10 + 6 * max_name_length as u32)
            .build_cartesian_2d(start..end, -0.5..rows.len() as f64 - 0.5)?;
        let format_y = |&y: &f64| {
            if y.fract() == 0.0 { rows[y as usize].0.name().into() } else { String::new() }
        };
        let format_x =
            |&x: &f64| if x.fract() == 0.0 { format_tick(10_f64.powf(x)) } else { String::new() };
        configure_mesh(&mut chart, unit)
            .x_labels((end - start) as usize + 2)
            .x_label_formatter(&format_x)
            .y_labels(rows.len())
            .y_label_formatter(&format_y)
            .draw()?;
        chart.draw_series(rows.iter().enumerate().map(|(row_index, &(index, value))| {
            let color = if index.name() == highlighted_name { ACCENT } else { PRIMARY };
            let style = ShapeStyle { filled: index.is_exact, ..color.stroke_width(2) };
            EmptyElement::at((to_x(value), row_index as f64))
                + Circle::new((0, 0), 4, style)
                + Text::new(format_number(value), (9, -5), FONT)
        }))?;
        Ok(())
    })
}

pub fn draw_histogram(histogram: &Histogram) -> Result<String> {
    let Histogram { start, width, fractions, .. } = histogram;
    let get_edge = |bin: usize| start + width * bin as f64;
    let max_fraction = fractions.iter().copied().fold(0.0, f64::max);
    render_svg(HEIGHT, |area| {
        let mut chart = create_chart(area, 60)
            .build_cartesian_2d(*start..get_edge(fractions.len()), 0.0..110.0 * max_fraction)?;
        configure_mesh(&mut chart, "distance").y_desc("% of pairs").draw()?;
        chart.draw_series(fractions.iter().enumerate().map(|(bin, fraction)| {
            let corners = [(get_edge(bin), 0.0), (get_edge(bin + 1), 100.0 * fraction)];
            let mut bar = Rectangle::new(corners, PRIMARY.filled());
            bar.set_margin(0, 0, 0, 1);
            bar
        }))?;
        Ok(())
    })
}

/// The approximate indexes at several recalls, beside the time of an exact one.
pub fn draw_recall_curves(points: &[Measurements], exact: &Measurements) -> Result<String> {
    let to_xy = |point: &Measurements| (point.query_microseconds, point.accuracy.recall());
    let times = points.iter().chain([exact]).map(|point| point.query_microseconds);
    let max_time = times.fold(0.01, f64::max);
    let min_recall = points.iter().map(|point| point.accuracy.recall()).fold(1.0, f64::min);
    let bottom = min_recall - 0.06;
    let top = 1.005;
    render_svg(HEIGHT, |area| {
        let mut chart =
            create_chart(area, 60).build_cartesian_2d(0.0..1.15 * max_time, bottom..top)?;
        configure_mesh(&mut chart, "microseconds per query").y_desc("measured recall").draw()?;
        let line = [bottom, top].map(|recall| (exact.query_microseconds, recall));
        chart.draw_series([PathElement::new(line, ACCENT.stroke_width(2))])?;
        for (curve, color) in points.chunk_by(|a, b| a.name() == b.name()).zip([PRIMARY, SECONDARY])
        {
            let line = PathElement::new(Vec::from_iter(curve.iter().map(to_xy)), color);
            let draw_legend =
                move |(x, y)| PathElement::new([(x, y), (x + 16, y)], color.stroke_width(2));
            chart.draw_series([line])?.label(curve[0].name()).legend(draw_legend);
            chart.draw_series(curve.iter().map(|point| {
                EmptyElement::at(to_xy(point))
                    + Circle::new((0, 0), 4, color.stroke_width(2))
                    + Text::new(point.plan.recall.to_string(), (7, 4), FONT)
            }))?;
        }
        chart
            .configure_series_labels()
            .position(SeriesLabelPosition::LowerRight)
            .label_font(FONT)
            .draw()?;
        Ok(())
    })
}

type Area<'a> = DrawingArea<SVGBackend<'a>, Shift>;
type Axes = Cartesian2d<RangedCoordf64, RangedCoordf64>;

fn render_svg(height: u32, draw: impl FnOnce(&Area<'_>) -> Result<()>) -> Result<String> {
    let mut svg = String::new();
    {
        let area = SVGBackend::with_string(&mut svg, (WIDTH, height)).into_drawing_area();
        draw(&area)?;
        area.present()?;
    }
    Ok(svg)
}

fn create_chart<'a, 'b>(
    area: &'a Area<'b>,
    label_width: u32,
) -> ChartBuilder<'a, 'static, SVGBackend<'b>> {
    let mut chart = ChartBuilder::on(area);
    chart.margin_top(6).margin_right(24).x_label_area_size(42).y_label_area_size(label_width);
    chart
}

fn configure_mesh<'a, 'b, 'c>(
    chart: &'b mut ChartContext<'a, SVGBackend<'c>, Axes>,
    unit: &str,
) -> MeshStyle<'a, 'b, RangedCoordf64, RangedCoordf64, SVGBackend<'c>> {
    let mut mesh = chart.configure_mesh();
    mesh.max_light_lines(0).bold_line_style(GRID).axis_style(GRID).label_style(FONT).x_desc(unit);
    mesh.x_labels(6)
        .y_labels(6)
        .x_label_formatter(&|&value| format_tick(value))
        .y_label_formatter(&|&value| format_tick(value));
    mesh
}

fn format_tick(value: f64) -> String {
    match value.abs() {
        0.0 => "0".into(),
        1e3..1e6 => format_integer(value),
        // Rounding to `f32` drops the stray digits of a sum of steps.
        1e-3..1e3 => (value as f32).to_string(),
        _ => format!("{value:.1e}"),
    }
}
