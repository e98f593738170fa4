//! From a data set's file to the samples of a run: in memory if they are few enough, and otherwise read ahead.

use std::fs::File;
use std::sync::Arc;

use anyhow::Result;
use derby_dataset::Dataset;
use derby_dataset::blob::SetReader;
use derby_spec::Plan;

use super::blob;
use super::read_ahead::ReadAhead;

/// Opens the samples that a plan uses. The file has been checked against its digest.
pub(super) fn open(file: File, plan: &Plan) -> Result<Dataset> {
    let file = Arc::new(file);
    let mut reader = SetReader::open(&*file)?;
    let image_bytes = reader.header().shape.size();
    Ok(match blob::is_large((plan.data().train + plan.data().test) as u64 * image_bytes as u64) {
        true => {
            reader.for_plan_outside(plan, |start| Arc::new(ReadAhead::start(Arc::clone(&file), start, image_bytes)))?
        }
        false => reader.for_plan(plan)?,
    })
}
