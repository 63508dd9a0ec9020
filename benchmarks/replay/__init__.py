"""Dated logs, replayed in order of time. SASRec's environment has no Penchant, so only `service` needs it."""
