//! One pass over batches.
