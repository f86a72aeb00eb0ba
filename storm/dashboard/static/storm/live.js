/*
 * Keeps the visible [data-storm-live] fresh, by fetching it again until it is
 * [data-storm-final].
 */
horizon.addInitFunction(function () {
  'use strict';

  var INTERVAL = 5 * 1000;
  var TIMEOUT = 45 * 1000;
  // Every request prolongs the login, so a page that is left alone stops.
  var IDLE = 15 * 60 * 1000;
  var lastInput = Date.now();

  $(document).on('mousemove keydown touchstart', function () {
    lastInput = Date.now();
  });

  // Replacing it would close a menu, or drop what is being copied.
  function inUse($live) {
    var selection = window.getSelection();
    return $live.find('.open').length > 0 ||
      (!selection.isCollapsed && $live[0].contains(selection.anchorNode));
  }

  function replace($live, html) {
    var $fresh = $($.parseHTML(html)).filter('[data-storm-live]');
    if (!$fresh.length) {
      $live.addClass('storm-is-stale');
    } else if (html === $live.data('html')) {
      $live.removeClass('storm-is-stale');
    } else if (!inUse($live)) {
      swap($live, $fresh.data('html', html));
    }
  }

  // What the user has scrolled, sorted or tabbed to stays so.
  function swap($live, $fresh) {
    var scrolling = 'pre, .storm-path';
    var places = $live.find(scrolling).get().map(function (element) {
      return [element.scrollLeft, element.scrollTop];
    });
    var sorter = $live.find('table.datatable').prop('config');
    var focused = $live.find('a').index(document.activeElement);
    var href = $(document.activeElement).attr('href');

    $live.replaceWith($fresh);
    $fresh.find(scrolling).each(function (index) {
      this.scrollTo.apply(this, places[index] || [0, 0]);
    });
    horizon.datatables.set_table_sorting($fresh);
    horizon.datatables.initialize_table_tooltips();
    if (sorter && sorter.sortList.length) {
      $fresh.find('table.datatable').trigger('sorton', [sorter.sortList]);
    }
    var link = $fresh.find('a')[focused];
    if (link && $(link).attr('href') === href) {
      link.focus({preventScroll: true});
    }
  }

  function refresh() {
    var $live = $('[data-storm-live]:not([data-storm-final]):visible');
    var idle = Date.now() - lastInput > IDLE;
    if (!$live.length || document.hidden || idle) {
      $live.toggleClass('storm-is-stale', idle);
      setTimeout(refresh, INTERVAL);
      return;
    }
    $.ajax($live.attr('data-storm-live'), {dataType: 'text', timeout: TIMEOUT})
      .done(function (html) {
        replace($live, html);
      })
      .fail(function () {
        $live.addClass('storm-is-stale');
      })
      .always(function () {
        setTimeout(refresh, INTERVAL);
      });
  }

  if ($('[data-storm-live]').length) {
    setTimeout(refresh, INTERVAL);
  }
});
