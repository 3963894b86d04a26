//! The schedules, kernel IR, manifest and MSL, WGSL and PTX writers of actlow.
