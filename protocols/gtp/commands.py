"""The table of GTP commands that need the engine. `list_commands` is derived from it."""

import time
from collections.abc import Callable

from protocols.gtp import analysis, board, options, play, timing
from protocols.gtp.request import Request
from protocols.gtp.session import Session

COMMANDS: dict[str, Callable[[Session, Request], str | None]] = {
    "boardsize": board.boardsize,
    "rectangular_boardsize": board.boardsize,
    "clear_board": board.clear_board,
    "komi": board.komi,
    "get_komi": lambda session, _: f"{session.game.komi:.1f}",
    "play": board.play,
    "undo": lambda session, _: session.game.pop(),
    "fixed_handicap": board.fixed_handicap,
    "place_free_handicap": board.place_free_handicap,
    "set_free_handicap": board.set_free_handicap,
    "set_position": board.set_position,
    "loadsgf": board.loadsgf,
    "printsgf": board.printsgf,
    "showboard": board.showboard,
    "genmove": play.genmove,
    "reg_genmove": play.reg_genmove,
    "kgs-genmove_cleanup": play.genmove_cleanup,
    "final_score": play.final_score,
    "final_status_list": play.final_status_list,
    "kgs-game_over": lambda session, _: session.stop_pondering(),
    "stop": lambda session, _: session.stop_pondering(),
    "gogui-interrupt": lambda *_: None,
    "time_settings": timing.time_settings,
    "time_left": timing.time_left,
    "kgs-time_settings": timing.named_time_settings,
    "kata-time_settings": timing.named_time_settings,
    "kata-list_time_settings": lambda *_: " ".join(timing.KINDS),
    "cputime": lambda *_: f"{time.process_time():.3f}",
    "gomill-cpu_time": lambda *_: f"{time.process_time():.3f}",
    "kata-analyze": analysis.analyze,
    "lz-analyze": analysis.analyze,
    "kata-genmove_analyze": analysis.genmove_analyze,
    "lz-genmove_analyze": analysis.genmove_analyze,
    "kata-raw-nn": analysis.raw_nn,
    "clear_cache": lambda session, _: session.engine.forget(),
    "kata-get-rules": lambda session, _: session.game.rules.to_json(),
    "kata-set-rules": options.set_rules,
    "kata-set-rule": options.set_rule,
    "kgs-rules": options.kgs_rules,
    "kata-get-param": options.get_param,
    "kata-get-params": options.get_params,
    "kata-set-param": options.set_param,
    "kata-set-params": options.set_params,
    "kata-list-params": lambda *_: " ".join(options.PARAMS),
}
