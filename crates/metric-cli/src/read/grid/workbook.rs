//! Workbooks. Only the cells that have values are held in memory.

use std::io::{Cursor, Read};

use anyhow::{Context, Result, anyhow, bail};
use calamine::{
    Cell, Data, DataRef, ExcelDateTime, Ods, OdsError, Reader, SheetType, SheetVisible, Sheets,
    Xls, XlsError, Xlsx, XlsxError,
};
use metric_search::input::{Array, OwnedValue, SAMPLE_ROW_COUNT, Value};

use super::header::find_preamble;
use super::{GridReader, Record, RecordSource, copy_scalar, read_sample};
use crate::errors::create_ambiguity_error;
use crate::read::source::Source;
use crate::read::{ReadContext, TableReader, check_byte_count};

/// Every integer of smaller magnitude is stored exactly in a cell.
const MAX_EXACT_INTEGER: f64 = (1_u64 << f64::MANTISSA_DIGITS) as f64;
const MILLISECONDS_PER_DAY: f64 = 86_400_000.0;

type Workbook<'a> = Sheets<Cursor<&'a [u8]>>;

pub(in crate::read) fn open_workbook(
    mut source: Source,
    context: ReadContext<'_>,
) -> Result<Box<dyn TableReader>> {
    let mut bytes = Vec::new();
    source.read_to_end(&mut bytes)?;
    let mut workbook = calamine::open_workbook_auto_from_rs(Cursor::new(&bytes[..]))
        .map_err(|_| explain_open_failure(&bytes))?;
    let name = select_sheet(&mut workbook, context)?;
    // Titles precede the rows that the limit counts, and skipped rows are not counted.
    let max_rows = match context.input.row_limit {
        Some(limit) if !context.input.skip_invalid => limit.saturating_add(SAMPLE_ROW_COUNT),
        _ => usize::MAX,
    };
    let mut sheet = SheetCursor::new(read_cells(&mut workbook, &name, max_rows)?);
    let sample = read_sample(&mut sheet)?;
    let preamble = find_preamble(&sample, None, context)?;
    Ok(Box::new(GridReader::new(sheet, sample, preamble, context.input.skip_invalid)))
}

/// The library's detection of the format discards the cause of each failure.
fn explain_open_failure(bytes: &[u8]) -> anyhow::Error {
    let is_encrypted = matches!(Xlsx::new(Cursor::new(bytes)), Err(XlsxError::Password))
        || matches!(Xls::new(Cursor::new(bytes)), Err(XlsError::Password))
        || matches!(Ods::new(Cursor::new(bytes)), Err(OdsError::Password));
    match is_encrypted {
        true => anyhow!("the workbook is encrypted; save a copy without a password"),
        false => anyhow!("the file is not a valid workbook"),
    }
}

/// The sheet that `--sheet` names, or else the only visible one that has values.
fn select_sheet(workbook: &mut Workbook<'_>, context: ReadContext<'_>) -> Result<String> {
    let all_names = workbook.sheet_names();
    match &context.file.sheet {
        Some(name) if all_names.contains(name) => return Ok(name.clone()),
        // The option may be meant for the workbook of items alone.
        Some(name) if context.reference().is_none() => {
            bail!("no sheet is named {name:?}; the sheets are {all_names:?}");
        }
        _ => {}
    }
    let mut names = Vec::new();
    for sheet in workbook.sheets_metadata().to_vec() {
        let is_candidate =
            sheet.visible == SheetVisible::Visible && sheet.typ == SheetType::WorkSheet;
        if is_candidate && !read_cells(workbook, &sheet.name, 1)?.is_empty() {
            names.push(sheet.name);
        }
    }
    if names.len() > 1 {
        let choices: Vec<_> =
            names.iter().map(|name| (format!("--sheet {name:?}"), "read that sheet")).collect();
        return Err(create_ambiguity_error("the workbook has several sheets", &choices));
    }
    names.pop().context("the file has no items")
}

struct SparseCell {
    row: u32,
    column: u32,
    value: OwnedValue,
}

/// The non-empty cells in the first `max_rows` rows that have any, in row-major order.
fn read_cells(workbook: &mut Workbook<'_>, name: &str, max_rows: usize) -> Result<Vec<SparseCell>> {
    let mut cells: Vec<SparseCell> = Vec::new();
    let mut row_count = 0;
    let mut byte_count = 0;
    // Returns whether more cells are needed.
    let mut add_cell = |(row, column): (u32, u32), data: Data| -> Result<bool> {
        // An error cell is null, but still shows that its row exists.
        if data == Data::Empty || matches!(&data, Data::String(text) if text.trim().is_empty()) {
            return Ok(true);
        }
        row_count += usize::from(cells.last().is_none_or(|last| last.row != row));
        byte_count +=
            size_of::<SparseCell>() + if let Data::String(text) = &data { text.len() } else { 0 };
        check_byte_count(byte_count as u64)?;
        cells.try_reserve(1)?;
        cells.push(SparseCell { row, column, value: convert_cell(data) });
        Ok(row_count <= max_rows)
    };
    let mut add_streamed_cell = |cell: Option<Cell<DataRef<'_>>>| match cell {
        Some(cell) => add_cell(cell.get_position(), cell.get_value().clone().into()),
        None => Ok(false),
    };
    match workbook {
        Sheets::Xlsx(workbook) => {
            let mut reader = workbook.worksheet_cells_reader(name)?;
            while add_streamed_cell(reader.next_cell()?)? {}
        }
        Sheets::Xlsb(workbook) => {
            let mut reader = workbook.worksheet_cells_reader(name)?;
            while add_streamed_cell(reader.next_cell()?)? {}
        }
        // The library has no streaming reader for the other formats.
        _ => {
            let range = workbook.worksheet_range(name)?;
            let (first_row, first_column) = range.start().unwrap_or_default();
            for (row, column, data) in range.used_cells() {
                if !add_cell((first_row + row as u32, first_column + column as u32), data.clone())?
                {
                    break;
                }
            }
        }
    }
    cells.sort_by_key(|cell| (cell.row, cell.column));
    Ok(cells)
}

fn convert_cell(data: Data) -> OwnedValue {
    match data {
        Data::Int(integer) => OwnedValue::Integer(integer.into()),
        Data::Float(number) if number.fract() == 0.0 && number.abs() < MAX_EXACT_INTEGER => {
            OwnedValue::Integer(number as i128)
        }
        Data::Float(number) => OwnedValue::Float(number),
        Data::String(text) => OwnedValue::Text(text),
        Data::Bool(boolean) => OwnedValue::Boolean(boolean),
        Data::DateTime(time) => OwnedValue::Other(format_time(time)),
        Data::DateTimeIso(text) | Data::DurationIso(text) => OwnedValue::Other(text),
        Data::Error(_) | Data::Empty => OwnedValue::Null,
    }
}

/// A date, a time of day, both, or a duration. All are stored as a number of days.
fn format_time(time: ExcelDateTime) -> String {
    let format_clock = |milliseconds: u64| {
        let seconds = milliseconds / 1000;
        let fraction = if milliseconds.is_multiple_of(1000) {
            String::new()
        } else {
            format!(".{:03}", milliseconds % 1000)
        };
        format!("{:02}:{:02}:{:02}{fraction}", seconds / 3600, seconds / 60 % 60, seconds % 60)
    };
    let days = time.as_f64();
    if time.is_duration() || days < 1.0 {
        let sign = if days < 0.0 { "-" } else { "" };
        return format!(
            "{sign}{}",
            format_clock((days.abs() * MILLISECONDS_PER_DAY).round() as u64)
        );
    }
    let (year, month, day, hour, minute, second, millisecond) = time.to_ymd_hms_milli();
    let seconds = (u64::from(hour) * 60 + u64::from(minute)) * 60 + u64::from(second);
    match seconds * 1000 + u64::from(millisecond) {
        0 => format!("{year}-{month:02}-{day:02}"),
        milliseconds => format!("{year}-{month:02}-{day:02} {}", format_clock(milliseconds)),
    }
}

/// A cursor over every row from the first that has a value to the last. Column 0 is column A.
struct SheetCursor {
    cells: Vec<SparseCell>,
    /// The range of the current row in `cells`.
    start: usize,
    end: usize,
    next_row: u64,
    /// The median width of the first rows. A sheet does not store trailing empty cells.
    column_count: usize,
}

impl SheetCursor {
    fn new(cells: Vec<SparseCell>) -> Self {
        let rows = cells.chunk_by(|a, b| a.row == b.row).take(SAMPLE_ROW_COUNT);
        let mut widths: Vec<usize> =
            rows.map(|row| row[row.len() - 1].column as usize + 1).collect();
        widths.sort_unstable();
        let column_count = widths.as_slice().get(widths.len() / 2).copied().unwrap_or(1);
        let next_row = cells.first().map_or(0, |cell| cell.row.into());
        Self { cells, start: 0, end: 0, next_row, column_count }
    }

    fn row(&self) -> &[SparseCell] {
        &self.cells[self.start..self.end]
    }
}

impl Record for SheetCursor {
    fn line(&self) -> u64 {
        self.next_row
    }

    fn field_count(&self) -> usize {
        self.row().last().map_or(1, |cell| self.column_count.max(cell.column as usize + 1))
    }

    fn get(&self, column: usize) -> Value<'_> {
        let row = self.row();
        let index = row.binary_search_by_key(&column, |cell| cell.column as usize);
        index.map_or(Value::Null, |index| row[index].value.as_value())
    }

    fn byte_count(&self) -> usize {
        self.field_count() * size_of::<f64>()
    }
}

impl RecordSource for SheetCursor {
    type Buffer = Vec<OwnedValue>;

    fn advance(&mut self) -> Result<bool> {
        let remaining = &self.cells[self.end..];
        self.start = self.end;
        self.end +=
            remaining.iter().take_while(|cell| u64::from(cell.row) == self.next_row).count();
        self.next_row += 1;
        Ok(!remaining.is_empty())
    }

    fn push_value(buffer: &mut Self::Buffer, value: Value<'_>) {
        buffer.push(copy_scalar(value));
    }

    fn finish_column(buffer: Self::Buffer) -> Result<Array> {
        Ok(Array::from_values(buffer))
    }
}
