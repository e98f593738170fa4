//! Labels in a text file of their own, in the order of an array's or a table's images.

use std::collections::HashSet;

use csv::ByteRecord;

use super::error::{ImportError, Switch};
use super::label_column::{Headings, LabelColumn};
use super::labels::TextLabels;
use super::names::is_named_as_labels;
use super::part::{Form, Part};
use super::pixels::number;
use super::rows::place;
use super::sheet::Sheet;
use super::spool::Scratch;

/// Titles and the header lie within so many rows.
const TOP_ROWS: usize = 10;

/// Reads a sheet as labels, unless it has none. `counts` are those of the images that lack them.
pub(super) fn read(
    sheet: &Sheet,
    scratch: &mut dyn Scratch,
    counts: &[usize],
    chosen: Option<&str>,
    most_classes: usize,
) -> Result<Option<Part>, ImportError> {
    let name = sheet.name.as_str();
    let mut record = ByteRecord::new();
    let mut top = Vec::new();
    let mut total = 0;
    let mut first_recurs = false;
    let mut rows = sheet.rows(scratch)?;
    while rows.next(&mut record)?.is_some() {
        rows.accept();
        total += 1;
        first_recurs |= top.first() == Some(&record);
        top.extend((total <= TOP_ROWS).then(|| record.clone()));
    }
    drop(rows);
    let Some(first) = top.first() else { return Ok(None) };
    let is_worded = |row: &ByteRecord| row.iter().any(|cell| number(cell).is_none());
    // pandas heads a column that has no name with its number.
    let is_pandas = |row: &ByteRecord| row.iter().enumerate().all(|(at, cell)| number(cell) == Some(at as f64));
    let is_header = is_worded(first) && (!first_recurs || !top[1..].iter().any(is_worded)) || is_pandas(first);
    let skipped = match top.iter().position(|row| Headings::new(row).of_labels().is_some()) {
        _ if counts.contains(&total) => 0,
        Some(at) => at + 1,
        None => usize::from(is_header && counts.contains(&(total - 1))),
    };
    let headings = skipped.checked_sub(1).map(|at| Headings::new(&top[at])).unwrap_or_default();
    let is_one_line = total == 1 && counts.contains(&first.len());
    let Some(column) =
        (if is_one_line { Some(LabelColumn::One(0)) } else { find_column(name, &headings, &top[skipped..], chosen)? })
    else {
        return Ok(None);
    };
    let mut labels = TextLabels::new(most_classes);
    let mut lines = Vec::new();
    let mut rows = sheet.rows(scratch)?;
    for index in 0.. {
        let Some(line) = rows.next(&mut record)? else { break };
        rows.accept();
        if is_one_line {
            record.iter().try_for_each(|cell| labels.push(cell, || place(name, line)))?;
        } else if index >= skipped {
            let label = column.read(&record).map_err(|problem| ImportError::at(&place(name, line), problem))?;
            labels.push(label, || place(name, line))?;
            lines.push(line);
        }
    }
    let is_ids =
        |values: &[u32]| !is_named_as_labels(name) && values.iter().collect::<HashSet<_>>().len() == values.len();
    let labels = labels.finish(&column.name())?.filter(|labels| !is_ids(&labels.values));
    let note =
        (top[skipped..].iter().any(|row| row.len() > 1) && !is_one_line && matches!(column, LabelColumn::One(_)))
            .then(|| format!("The labels of {name} are its {}.", column.name()));
    Ok(labels.map(|labels| Part { rows: lines, note, ..Part::new(name, Form::Table, None, Some(labels)) }))
}

/// Finds the labels among the columns, of which `rows` are the first values.
fn find_column(
    name: &str,
    headings: &Headings,
    rows: &[ByteRecord],
    chosen: Option<&str>,
) -> Result<Option<LabelColumn>, ImportError> {
    let Some(first) = rows.first() else { return Ok(None) };
    if let Some(chosen) = chosen {
        let at = headings.chosen(chosen, first.len().max(headings.names.len()));
        return at.map(|at| Some(LabelColumn::One(at))).map_err(|problem| ImportError::at(name, problem));
    }
    let counts_up = |at: usize| {
        let values: Vec<_> = rows.iter().map(|row| row.get(at).and_then(number)).collect();
        first.len() > 1
            && rows.len() > 2
            && values.array_windows().all(|[one, next]| one.is_some() && one.map(|one| one + 1.0) == *next)
    };
    let others: Vec<_> = (0..first.len()).filter(|&at| !headings.is_index(at) && (at > 0 || !counts_up(at))).collect();
    let one_hot = headings.one_hot(&others, first).filter(|column| rows.iter().all(|row| column.read(row).is_ok()));
    match (headings.of_labels(), &others[..]) {
        (Some(at), _) | (None, &[at]) => Ok(Some(LabelColumn::One(at))),
        (None, []) => Ok(None),
        _ => one_hot.map(Some).ok_or_else(|| {
            ImportError::at(name, "several columns could be the label; name the label column")
                .cured_by(Switch::LabelColumn)
        }),
    }
}
