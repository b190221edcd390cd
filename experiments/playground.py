"""Measure the playground's frames a second in Chromium, and record the README's moving picture.

It needs the extra `test`, and chromedriver on the path.
"""

import io
import shutil
import subprocess
import sys
import time
from pathlib import Path

from PIL import Image
from selenium import webdriver
from selenium.webdriver.support.select import Select
from selenium.webdriver.support.wait import WebDriverWait

PICTURE = Path(__file__).parents[1] / "docs" / "figures" / "playground.gif"
NETWORK_RULES = "backprop,feedback-alignment,direct-feedback,predictive-coding"
RACES = [
    ["blobs", "--rules", "perceptron,delta,logistic,hinge"],
    ["moons", "--hidden", "8,8", "--rules", NETWORK_RULES],
    ["digits", "--hidden", "32", "--rules", NETWORK_RULES],
]
RECORDED = ["circles", "--hidden", "12", "--rules", "backprop,feedback-alignment"]
SECONDS = 5


def speed(driver: webdriver.Chrome, steps: int) -> None:
    Select(driver.find_element("name", "speed")).select_by_value(str(steps))


def frames_a_second(driver: webdriver.Chrome) -> str:
    speed(driver, 300)
    driver.execute_script("performance.setResourceTimingBufferSize(1e6)")
    driver.execute_script("performance.clearResourceTimings()")
    driver.find_element("name", "play").click()
    time.sleep(SECONDS)
    frames = driver.execute_script("return performance.getEntriesByType('resource').length")
    return f"{frames / SECONDS:.0f} frames a second"


def record(driver: webdriver.Chrome) -> str:
    frames = []
    speed(driver, 300)
    for _ in range(28):
        shot = driver.find_element("css selector", ".fnn-panels").screenshot_as_png
        frames.append(Image.open(io.BytesIO(shot)).convert("RGB").quantize(64))
        driver.find_element("name", "play").click()
        time.sleep(0.3)
        driver.find_element("name", "play").click()
        time.sleep(0.1)
    durations = [900, *[150] * (len(frames) - 2), 1800]
    frames[0].save(PICTURE, save_all=True, append_images=frames[1:], duration=durations, loop=0)
    return f"recorded in {PICTURE.name}"


def main() -> None:
    options = webdriver.ChromeOptions()
    for argument in ("--headless", "--no-sandbox", "--hide-scrollbars", "--window-size=1240,900"):
        options.add_argument(argument)
    service = webdriver.ChromeService(shutil.which("chromedriver"))
    with webdriver.Chrome(options, service) as driver:
        for race, work in [*((race, frames_a_second) for race in RACES), (RECORDED, record)]:
            command = [sys.executable, "-m", "functional_nn", "play", "--no-browser", *race]
            with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
                try:
                    driver.get(server.stdout.readline())
                    WebDriverWait(driver, 60).until(lambda d: d.find_elements("name", "rule"))
                    print(*race[:-2], work(driver))
                finally:
                    server.terminate()


if __name__ == "__main__":
    main()
