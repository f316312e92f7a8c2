@echo off
rem Runs this bundle's fst. It sets nothing, so programs that a workflow starts see the caller's variables.
setlocal DisableDelayedExpansion
"%~dp0runtime\python.exe" -I -B -X utf8 -m fishtools %*
exit /b %errorlevel%
